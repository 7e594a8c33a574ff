// Package witness keeps copies of the ledger's commits in a JetStream stream, so
// that they outlive a database that forgets. It does not know what a copy says.
//
// Each copy belongs to an epoch, which stands for one incarnation of the database.
// A fence ends an epoch and begins the next. A copy counts only if no other
// epoch's fence came before it, and its writer always learns whether it counts.
package witness

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/semelhq/semel/consumer"
)

// The headers of the stream's messages. Streams hold these, so they never change.
const (
	headerEpoch = "Semel-Epoch"
	// headerPart is on each part of a copy that is too large for one message: the copy's name, the part's number, and how many there are.
	headerPart = "Semel-Part"
	partFormat = "%x %d/%d"
	// roomForHeaders is what a part leaves free of the server's max_payload.
	roomForHeaders = 256
)

// ErrSuperseded says that another epoch has begun, so a copy may not count.
var ErrSuperseded = errors.New("the witness has gone on to another incarnation of the database")

// An Epoch names one incarnation of the database.
type Epoch int64

// A Stream is one executor's way to the witness. It is safe for concurrent use.
type Stream struct {
	js      jetstream.JetStream
	streams consumer.Streams

	mu     sync.Mutex
	handle jetstream.Stream
	// counted is the place of the last message that is known to count, and countedIn is its epoch.
	counted   uint64
	countedIn Epoch
}

// New returns a namespace's witness. It sends nothing.
func New(js jetstream.JetStream, streams consumer.Streams) *Stream {
	return &Stream{js: js, streams: streams}
}

func (s *Stream) copySubject() string  { return s.streams.WitnessSubject("commit") }
func (s *Stream) fenceSubject() string { return s.streams.WitnessSubject("fence") }

// bounded runs a call until ctx ends. Every method of a connection blocks while it dials, whatever its context.
func bounded[T any](ctx context.Context, call func() (T, error)) (T, error) {
	type result struct {
		value T
		err   error
	}
	done := make(chan result, 1)
	go func() {
		value, err := call()
		done <- result{value, err}
	}()
	select {
	case r := <-done:
		return r.value, r.err
	case <-ctx.Done():
		var none T
		return none, ctx.Err()
	}
}

// Append stores a copy. If it returns nil, whoever begins a later epoch will read that copy.
func (s *Stream) Append(ctx context.Context, epoch Epoch, body []byte) error {
	_, err := bounded(ctx, func() (struct{}, error) { return struct{}{}, s.appendParts(ctx, epoch, body) })
	return err
}

// split gives the messages that hold a body.
func (s *Stream) split(subject string, epoch Epoch, body []byte) (messages []*nats.Msg) {
	parts := slices.Collect(slices.Chunk(body, max(int(s.js.Conn().MaxPayload())-roomForHeaders, roomForHeaders)))
	name := rand.Uint64()
	for i, part := range parts {
		message := newMessage(subject, epoch, part)
		if len(parts) > 1 {
			message.Header.Set(headerPart, fmt.Sprintf(partFormat, name, i+1, len(parts)))
		}
		messages = append(messages, message)
	}
	return messages
}

// partOf says which part of which copy a message is. Most are the only one, and have no name.
func partOf(header nats.Header) (name uint64, part, parts int) {
	if _, err := fmt.Sscanf(header.Get(headerPart), partFormat, &name, &part, &parts); err != nil {
		return 0, 1, 1
	}
	return name, part, parts
}

func (s *Stream) appendParts(ctx context.Context, epoch Epoch, body []byte) error {
	for _, message := range s.split(s.copySubject(), epoch, body) {
		ack, err := s.js.PublishMsg(ctx, message)
		if err != nil {
			return err
		}
		if err := s.checkCounts(ctx, epoch, ack.Sequence); err != nil {
			return err
		}
	}
	return nil
}

func newMessage(subject string, epoch Epoch, body []byte) *nats.Msg {
	return &nats.Msg{Subject: subject, Header: nats.Header{headerEpoch: {strconv.FormatInt(int64(epoch), 10)}}, Data: body}
}

func epochOf(header nats.Header) Epoch {
	epoch, _ := strconv.ParseInt(header.Get(headerEpoch), 10, 64) // No incarnation has the epoch 0.
	return Epoch(epoch)
}

// checkCounts returns [ErrSuperseded] unless the message at a place counts. One that directly follows a message that counts needs no asking.
func (s *Stream) checkCounts(ctx context.Context, epoch Epoch, place uint64) error {
	s.mu.Lock()
	follows := s.countedIn == epoch && s.counted+1 == place
	s.mu.Unlock()
	if !follows {
		fence, err := s.lastFence(ctx)
		if err != nil {
			return err
		}
		if fence.Supersedes(epoch) {
			return ErrSuperseded
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.counted, s.countedIn = place, epoch
	return nil
}

// A Fence is where an epoch began. The zero value says that the stream holds none.
type Fence struct {
	Place uint64
	Epoch Epoch
}

// Supersedes reports whether this fence, as the last one, has ended an epoch.
func (f Fence) Supersedes(epoch Epoch) bool { return f.Place > 0 && f.Epoch != epoch }

func (s *Stream) lastFence(ctx context.Context) (Fence, error) {
	stream, err := s.stream(ctx)
	if err != nil {
		return Fence{}, err
	}
	message, err := stream.GetLastMsgForSubject(ctx, s.fenceSubject())
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return Fence{}, nil
	}
	if err != nil {
		return Fence{}, err
	}
	return Fence{message.Sequence, epochOf(message.Header)}, nil
}

func (s *Stream) stream(ctx context.Context) (jetstream.Stream, error) {
	s.mu.Lock()
	handle := s.handle
	s.mu.Unlock()
	if handle != nil {
		return handle, nil
	}
	return s.openStream(ctx)
}

// openStream asks the server about the stream. The handle has the answer.
func (s *Stream) openStream(ctx context.Context) (jetstream.Stream, error) {
	handle, err := s.js.Stream(ctx, s.streams.Witness())
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.handle = handle
	return handle, nil
}

// Begin ends the epoch of the last fence, and begins another. It fails if some other fence has come since.
func (s *Stream) Begin(ctx context.Context, epoch Epoch, last Fence) (Fence, error) {
	return bounded(ctx, func() (Fence, error) {
		ack, err := s.js.PublishMsg(ctx, newMessage(s.fenceSubject(), epoch, nil), jetstream.WithExpectLastSequencePerSubject(last.Place))
		if err != nil {
			return Fence{}, err
		}
		return Fence{ack.Sequence, epoch}, nil
	})
}
