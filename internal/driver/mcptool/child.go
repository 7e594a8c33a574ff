package mcptool

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/internal/driver/secret"
)

const (
	// stopWithin is how long a child has to end once its input is closed, and again once it has been asked to.
	stopWithin = time.Second
	// maxStderr is how much of the beginning of its standard error is kept, to say why it did not start.
	maxStderr = 2 << 10
)

// A child is a process, and the connection to it. The SDK's own checks no
// deadline before it writes, and breaks on the first stray line of output.
type child struct {
	*lifetime
	input, output *os.File
	lines         *bufio.Scanner
	// writing is held for each message.
	writing chan struct{}
	stderr  head
	secrets *secret.Set
}

func startChild(cmd *exec.Cmd, secrets *secret.Set) (*child, error) {
	c := &child{lifetime: newLifetime(), writing: make(chan struct{}, 1), secrets: secrets}
	stdin, input, errIn := os.Pipe()
	output, stdout, errOut := os.Pipe()
	defer func() { _, _ = stdin.Close(), stdout.Close() }()
	c.input, c.output, c.lines = input, output, bufio.NewScanner(output)
	c.lines.Buffer(nil, maxMessage)
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = stdin, stdout, &c.stderr, stopWithin
	killWithParent(cmd)
	err, started, exited := cmp.Or(errIn, errOut), make(chan error), make(chan struct{})
	if err == nil {
		go func() {
			runtime.LockOSThread() // the kernel ties the child to the thread that started it
			defer runtime.UnlockOSThread()
			err := cmd.Start()
			started <- err
			if err == nil {
				_ = cmd.Wait() // how it ended says nothing of any call
				close(exited)
			}
		}()
		err = <-started
	}
	if err != nil {
		_, _ = input.Close(), output.Close()
		return nil, err
	}
	go c.supervise(cmd.Process, exited)
	return c, nil
}

// supervise ends the child in the protocol's order: close its input, ask it, kill it.
func (c *child) supervise(process *os.Process, exited <-chan struct{}) {
	defer close(c.ended)
	await := func(limit <-chan time.Time, stopped <-chan struct{}) bool {
		select {
		case <-exited:
			return true
		case <-limit:
		case <-stopped:
		}
		return false
	}
	await(nil, c.stopped.Done())
	c.stop()
	_ = c.input.Close()
	if !await(time.After(stopWithin), nil) {
		terminate(process)
		await(time.After(stopWithin), nil)
	}
	kill(process) // also for what it has left behind
	<-exited
	time.AfterFunc(stopWithin, func() { _ = c.output.Close() }) // its last answers may still be unread
}

func (c *child) SessionID() string { return "" }

func (c *child) Read(context.Context) (jsonrpc.Message, error) {
	for c.lines.Scan() {
		if message, err := jsonrpc.DecodeMessage(bytes.Clone(c.lines.Bytes())); err == nil {
			return message, nil
		}
	}
	c.stop()
	if errors.Is(c.lines.Err(), bufio.ErrTooLong) {
		return nil, errors.New("it wrote a message of more than 16 MiB")
	}
	return nil, errors.New("its process has ended")
}

func (c *child) Write(ctx context.Context, message jsonrpc.Message) error {
	line, err := jsonrpc.EncodeMessage(message)
	if err != nil {
		return err
	}
	select {
	case c.writing <- struct{}{}:
		defer func() { <-c.writing }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if c.stopped.Err() != nil {
		return io.ErrClosedPipe
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if x, _ := ctx.Value(wireKey{}).(*exchange); x != nil && !x.mayWrite() {
		return errTooLate
	}
	// A child that does not read is stopped, which ends the write. Half a message could not be taken back anyway.
	defer context.AfterFunc(ctx, c.stop)()
	_, err = c.input.Write(append(line, '\n'))
	return err
}

func (c *child) whyNoHandshake(_ context.Context, err error) *notSent {
	written, _ := c.secrets.ScrubBroken(c.stderrText())
	return &notSent{verdict: classifier.Transient, why: fmt.Sprintf("no handshake with the MCP server (%v); on standard error it wrote: %s", err, written)}
}

// stderrText waits for a child that has been stopped to finish writing, though not for one that hangs.
func (c *child) stderrText() []byte {
	select {
	case <-c.ended:
	case <-time.After(stopWithin / 2):
	}
	c.stderr.mu.Lock()
	defer c.stderr.mu.Unlock()
	return bytes.Clone(c.stderr.kept)
}

// A head keeps the beginning of what is written to it.
type head struct {
	mu   sync.Mutex
	kept []byte
}

func (h *head) Write(data []byte) (int, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.kept = append(h.kept, data[:min(len(data), maxStderr-len(h.kept))]...)
	return len(data), nil
}
