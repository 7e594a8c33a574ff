package witness

import (
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/semelhq/semel/internal/store/messages"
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
	delivered, err := s.openReader(ctx, first)
	if err != nil {
		return err
	}
	defer delivered.Stop()
	partial := partialCopies{}
	counts := func(of Epoch) bool { return of == epoch || epoch == 0 }
	for place := first; place < end; place++ {
		message, at, err := nextFrom(ctx, delivered, place)
		if err != nil {
			return err
		}
		for ; place < min(at, end); place++ {
			moved, err := s.readMoved(ctx, place, partial)
			if err == nil && moved.Body != nil && counts(moved.Epoch) {
				err = found(moved)
			}
			if err != nil {
				return err
			}
		}
		switch of := epochOf(message.Headers()); {
		case place == end:
		case message.Subject() == s.fenceSubject():
			epoch = of
		case message.Subject() == s.copySubject() && counts(of):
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
		reader, err := s.js.CreateConsumer(ctx, s.streams.Witness(), messages.ReaderFrom(first))
		if err != nil {
			return nil, err
		}
		return reader.Messages(jetstream.PullMaxBytes(max(readAhead, 2*int(s.js.Conn().MaxPayload()))))
	})
}

// nextFrom returns the next message with its place, which is this one or a later one.
func nextFrom(ctx context.Context, delivered jetstream.MessagesContext, place uint64) (jetstream.Msg, uint64, error) {
	ctx, cancel := context.WithTimeout(ctx, nextWithin)
	defer cancel()
	message, err := delivered.Next(jetstream.NextContext(ctx))
	if err != nil {
		return nil, 0, fmt.Errorf("reading message %d: %w", place, err)
	}
	about, err := message.Metadata()
	if err != nil || about.Sequence.Stream < place {
		return nil, 0, fmt.Errorf("message %d is missing", place)
	}
	return message, about.Sequence.Stream, nil
}

// partialCopies has the parts so far of each copy that is not whole yet. A copy whose
// first parts are not read is older than the place where the reading began, and is left out.
type partialCopies map[uint64][]byte

func (p partialCopies) add(header nats.Header, data []byte) (body []byte, whole bool) {
	name, part, parts := partOf(header)
	if parts == 1 {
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
