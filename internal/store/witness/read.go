package witness

import (
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// nextWithin bounds the wait for each message.
	nextWithin = 5 * time.Second
	readAhead  = 16 << 20
)

// A Copy is what one call of [Stream.Append] stored.
type Copy struct {
	Epoch Epoch
	Body  []byte
}

// Read calls found with each copy that counts, from the place first to just before end. epoch is the
// one that was in force at first. If it is 0, the copies before the first fence all count.
func (s *Stream) Read(ctx context.Context, first, end uint64, epoch Epoch, found func(Copy) error) error {
	if first >= end {
		return nil
	}
	messages, err := s.openReader(ctx, first)
	if err != nil {
		return err
	}
	defer messages.Stop()
	partial := partialCopies{}
	for place := first; place < end; place++ {
		message, err := nextAt(ctx, messages, place)
		if err != nil {
			return err
		}
		switch of := epochOf(message.Headers()); {
		case message.Subject() == s.fenceSubject():
			epoch = of
		case of == epoch || epoch == 0:
			if body, whole := partial.add(message.Headers(), message.Data()); whole {
				if err := found(Copy{of, body}); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (s *Stream) openReader(ctx context.Context, first uint64) (jetstream.MessagesContext, error) {
	ctx, cancel := context.WithTimeout(ctx, nextWithin)
	defer cancel()
	return bounded(ctx, func() (jetstream.MessagesContext, error) {
		reader, err := s.js.CreateConsumer(ctx, s.streams.Witness(), jetstream.ConsumerConfig{
			DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: first, AckPolicy: jetstream.AckNonePolicy,
			MemoryStorage: true, Replicas: 1, InactiveThreshold: time.Minute,
		})
		if err != nil {
			return nil, err
		}
		return reader.Messages(jetstream.PullMaxBytes(max(readAhead, 2*int(s.js.Conn().MaxPayload()))))
	})
}

// nextAt returns the next message, which must be at this place.
func nextAt(ctx context.Context, messages jetstream.MessagesContext, place uint64) (jetstream.Msg, error) {
	ctx, cancel := context.WithTimeout(ctx, nextWithin)
	defer cancel()
	message, err := messages.Next(jetstream.NextContext(ctx))
	if err != nil {
		return nil, fmt.Errorf("reading message %d: %w", place, err)
	}
	if about, err := message.Metadata(); err != nil || about.Sequence.Stream != place {
		return nil, fmt.Errorf("message %d is missing", place)
	}
	return message, nil
}

// partialCopies has the parts so far of each copy that is not whole yet. A copy whose
// first parts are not read is older than the place where the reading began, and is left out.
type partialCopies map[uint64][]byte

func (p partialCopies) add(header nats.Header, data []byte) (body []byte, whole bool) {
	var name uint64
	var part, parts int
	if _, err := fmt.Sscanf(header.Get(headerPart), partFormat, &name, &part, &parts); err != nil {
		return data, true
	}
	earlier, begun := p[name]
	if part > 1 && !begun {
		return nil, false
	}
	body = append(earlier, data...)
	if part < parts {
		p[name] = body
		return nil, false
	}
	delete(p, name)
	return body, true
}
