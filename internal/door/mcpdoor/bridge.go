package mcpdoor

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

const (
	// maxInFlight bounds a bridge's open requests. With more, it reads no further.
	maxInFlight = 256
	// answerWithin outlasts the longest wait that a door can have.
	answerWithin = 11 * time.Minute
)

// A Bridge carries one client's messages, a line each, to a door and back. It
// passes their bytes on as they are, and sends each at most once.
type Bridge struct {
	// URL is the door's, and Token the agent's.
	URL, Token string
	// Report is told of each message that could not be carried. It is not called concurrently.
	Report func(error)

	mu  sync.Mutex
	out io.Writer
	// version is the revision that an older client's handshake agreed on.
	version string
	// open ends the wait for each request in flight, by its id.
	open map[string]context.CancelFunc
}

// Run returns when ctx ends, or once in has ended and every request has its answer.
func (b *Bridge) Run(ctx context.Context, in io.Reader, out io.Writer) error {
	b.out, b.open = out, map[string]context.CancelFunc{}
	var carrying sync.WaitGroup
	defer carrying.Wait()
	lines, ended, turns := make(chan []byte), make(chan error, 1), make(chan struct{}, maxInFlight)
	go func() { ended <- readLines(ctx, in, lines) }()
	for {
		select {
		case <-ctx.Done():
			return nil
		case err := <-ended:
			return err
		case line := <-lines:
			carry := b.take(ctx, line)
			if carry != nil {
				turns <- struct{}{}
				carrying.Go(func() {
					defer func() { <-turns }()
					carry()
				})
			}
		}
	}
}

// readLines cuts a line that is too long just past the bound, and skips the rest of it.
func readLines(ctx context.Context, in io.Reader, lines chan<- []byte) error {
	reader := bufio.NewReader(in)
	var line []byte
	for {
		part, err := reader.ReadSlice('\n')
		if len(line) <= maxMessage {
			line = append(line, part...)
		}
		if errors.Is(err, bufio.ErrBufferFull) {
			continue
		}
		select {
		case lines <- line:
			line = nil
		case <-ctx.Done():
			return nil
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// take deals with what needs no door, and otherwise returns the work of carrying the line there.
func (b *Bridge) take(ctx context.Context, line []byte) (carry func()) {
	if len(line) > maxMessage {
		b.refuse(leadingID(line), jsonrpc.CodeInvalidRequest, tooLarge)
		return nil
	}
	line = bytes.TrimSpace(bytes.TrimPrefix(line, byteOrderMark))
	if len(line) == 0 {
		return nil
	}
	if !json.Valid(line) {
		b.refuse(nil, jsonrpc.CodeParseError, "the line is not JSON, so nothing was done; write one JSON-RPC message a line, in UTF-8")
		return nil
	}
	message := split(line)
	b.mu.Lock()
	defer b.mu.Unlock()
	if message.text("method") == "notifications/cancelled" { // a door with no sessions could not find the request
		if stop := b.open[string(split(message.get("params")).get("requestId"))]; stop != nil {
			stop()
		}
		return nil
	}
	id := string(message.get("id"))
	waiting, stop := context.WithTimeout(ctx, answerWithin)
	b.open[id] = stop
	return func() {
		defer stop()
		b.carry(waiting, line, message)
		b.mu.Lock()
		defer b.mu.Unlock()
		delete(b.open, id)
	}
}

// leadingID finds the id of a message that has been cut, if that comes before the cut.
func leadingID(line []byte) (id json.RawMessage) {
	decoder := json.NewDecoder(bytes.NewReader(line))
	for _, err := decoder.Token(); err == nil; {
		name, _ := decoder.Token()
		err = decoder.Decode(&id)
		if err == nil && name == "id" {
			return id
		}
	}
	return nil
}

func (b *Bridge) refuse(id json.RawMessage, code int64, words string) {
	b.write(encode(map[string]any{"jsonrpc": "2.0", "id": id, "error": jsonrpc.Error{Code: code, Message: words}}))
}

// write takes valid JSON.
func (b *Bridge) write(message []byte) {
	var line bytes.Buffer
	_ = json.Compact(&line, message)
	line.WriteByte('\n')
	b.mu.Lock()
	defer b.mu.Unlock()
	_, _ = b.out.Write(line.Bytes()) // it fails only if the client has gone, and then its input ends too
}
