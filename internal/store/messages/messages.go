// Package messages goes through what a JetStream stream holds, and deletes single messages. It is for erasures.
package messages

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	// answerWithin bounds each request. The server does not answer one that the user may not make.
	answerWithin = 5 * time.Second
	// A page ends at this many messages, or once it has this many bytes. It is small, since for each deletion the server rewrites a file.
	pageMessages = 64
	pageBytes    = 4 << 20
)

// A Stream is one stream, opened for an erasure.
type Stream struct {
	handle     jetstream.Stream
	maxPayload int
}

// Open asks the server about a stream.
func Open(ctx context.Context, js jetstream.JetStream, name string) (*Stream, error) {
	ctx, cancel := context.WithTimeout(ctx, answerWithin)
	defer cancel()
	handle, err := js.Stream(ctx, name)
	if err != nil {
		return nil, fmt.Errorf("opening it: %w", err)
	}
	return &Stream{handle: handle, maxPayload: int(js.Conn().MaxPayload())}, nil
}

// Last is the place of the last message when the stream was opened.
func (s *Stream) Last() uint64 { return s.handle.CachedInfo().State.LastSeq }

// Walk gives visit the messages from a place on, in pages, until it returns false.
// It reports whether it has reached the end, which is no earlier than [Stream.Last].
func (s *Stream) Walk(ctx context.Context, from uint64, visit func([]*jetstream.RawStreamMsg) (bool, error)) (ended bool, err error) {
	next, stop, err := s.openReader(ctx, max(from, 1))
	if err != nil {
		return false, fmt.Errorf("reading it: %w", err)
	}
	defer stop()
	for !ended {
		var page []*jetstream.RawStreamMsg
		for size := 0; !ended && len(page) < pageMessages && size < pageBytes; {
			message, err := next()
			if err != nil {
				return false, fmt.Errorf("reading it: %w", err)
			}
			ended = message == nil || message.Sequence >= s.Last()
			if message != nil {
				page = append(page, message)
				size += len(message.Data)
			}
		}
		if goOn, err := visit(page); err != nil || !goOn {
			return ended && err == nil, err
		}
	}
	return true, nil
}

// ReaderFrom gives the settings of a consumer that reads a stream once, from a place on. The server removes it when it is idle.
func ReaderFrom(place uint64) jetstream.ConsumerConfig {
	return jetstream.ConsumerConfig{
		DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: place, AckPolicy: jetstream.AckNonePolicy,
		MemoryStorage: true, Replicas: 1, InactiveThreshold: time.Minute,
	}
}

// A reader returns the next message, or nil if there is none.
type reader func() (*jetstream.RawStreamMsg, error)

func (s *Stream) openReader(ctx context.Context, from uint64) (next reader, stop func(), err error) {
	if s.handle.CachedInfo().Config.Retention == jetstream.WorkQueuePolicy { // It takes no second consumer.
		return s.oneByOne(ctx, from), func() {}, nil
	}
	opening, cancel := context.WithTimeout(ctx, answerWithin)
	defer cancel()
	consumer, err := s.handle.CreateConsumer(opening, ReaderFrom(from))
	if err != nil {
		return nil, nil, err
	}
	delivered, err := consumer.Messages(jetstream.PullMaxBytes(max(pageBytes, 2*s.maxPayload)))
	if err != nil {
		return nil, nil, err
	}
	pending, count := consumer.CachedInfo().NumPending, uint64(0)
	return func() (*jetstream.RawStreamMsg, error) {
		if pending == 0 {
			return nil, nil
		}
		waiting, cancel := context.WithTimeout(ctx, answerWithin)
		defer cancel()
		message, err := delivered.Next(jetstream.NextContext(waiting))
		if err != nil {
			return nil, err
		}
		about, err := message.Metadata()
		if err != nil {
			return nil, err
		}
		count++
		if about.Sequence.Consumer != count {
			return nil, errors.New("a message was lost on its way")
		}
		pending = about.NumPending
		return &jetstream.RawStreamMsg{Subject: message.Subject(), Sequence: about.Sequence.Stream, Header: message.Headers(), Data: message.Data(), Time: about.Timestamp}, nil
	}, delivered.Stop, nil
}

func (s *Stream) oneByOne(ctx context.Context, from uint64) reader {
	return func() (*jetstream.RawStreamMsg, error) {
		ctx, cancel := context.WithTimeout(ctx, answerWithin)
		defer cancel()
		message, err := s.handle.GetMsg(ctx, from, jetstream.WithGetMsgSubject(">"))
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			return nil, nil
		}
		if err == nil {
			from = message.Sequence + 1
		}
		return message, err
	}
}

// Delete removes a message, and has the server overwrite it on its disk. It is no error if the message is gone already.
func (s *Stream) Delete(ctx context.Context, place uint64) error {
	deleting, cancel := context.WithTimeout(ctx, answerWithin)
	defer cancel()
	err := s.handle.SecureDeleteMsg(deleting, place)
	if err == nil {
		return nil
	}
	// The client keeps the server's reason only as text, so this asks whether the message is there.
	if _, absent := s.handle.GetMsg(deleting, place); errors.Is(absent, jetstream.ErrMsgNotFound) {
		return nil
	}
	return fmt.Errorf("deleting message %d: %w", place, err)
}
