package witness

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// A stream cannot change a message. So an erasure stores the new form of a copy at the end, then a pointer on a subject
// that names the old place, and only then deletes the old message. A reader that finds a place empty follows its pointer,
// and so meets the same copies in the same order and epochs as before. An empty place with no pointer is a loss.
//
// A pointer and what it names come after the old place, so they outlast it when the oldest messages are dropped.

// headerPlace is on each part of a rewritten copy, and has the place at which that copy is read.
const headerPlace = "Semel-Place"

func (s *Stream) rewrittenSubject() string { return s.streams.WitnessSubject("rewritten") }

func (s *Stream) pointerSubject(place uint64) string {
	return s.streams.WitnessSubject("moved." + strconv.FormatUint(place, 10))
}

// A pointer says what became of a message that was deleted on purpose.
type pointer struct {
	// Parts are the places of the copy that is read in its stead. With none, nothing is.
	Parts []uint64 `json:"parts,omitempty"`
	// PartOf names the copy of which the message was a part.
	PartOf uint64 `json:"part_of,omitempty"`

	epoch Epoch
	// place is that of the pointer itself, or 0 if there is none.
	place uint64
}

func (s *Stream) pointerOf(ctx context.Context, place uint64) (pointer, error) {
	ctx, cancel := context.WithTimeout(ctx, nextWithin)
	defer cancel()
	return bounded(ctx, func() (pointer, error) {
		stream, err := s.stream(ctx)
		if err != nil {
			return pointer{}, err
		}
		message, err := stream.GetLastMsgForSubject(ctx, s.pointerSubject(place))
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			return pointer{}, nil
		}
		if err != nil {
			return pointer{}, err
		}
		p := pointer{epoch: epochOf(message.Header), place: message.Sequence}
		err = json.Unmarshal(message.Data, &p)
		return p, err
	})
}

// readMoved reads what stands for a place that is empty. Its body is nil if nothing does.
func (s *Stream) readMoved(ctx context.Context, place uint64, partial partialCopies) (Copy, error) {
	p, err := s.pointerOf(ctx, place)
	_, begun := partial[p.PartOf]
	switch {
	case err != nil:
		return Copy{}, fmt.Errorf("looking for message %d: %w", place, err)
	case p.place == 0:
		return Copy{}, fmt.Errorf("message %d is missing", place)
	case begun: // A copy's first part is deleted first, so the next reading finds that copy by its pointer.
		return Copy{}, fmt.Errorf("message %d was rewritten while it was being read", place)
	}
	moved := Copy{Epoch: p.epoch}
	for _, at := range p.Parts {
		part, err := s.bodyAt(ctx, at)
		if err != nil {
			return Copy{}, fmt.Errorf("reading message %d, which stands for message %d: %w", at, place, err)
		}
		moved.Body = append(moved.Body, part...)
	}
	return moved, nil
}

func (s *Stream) bodyAt(ctx context.Context, place uint64) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, nextWithin)
	defer cancel()
	return bounded(ctx, func() ([]byte, error) {
		stream, err := s.stream(ctx)
		if err != nil {
			return nil, err
		}
		message, err := stream.GetMsg(ctx, place)
		if err != nil {
			return nil, err
		}
		return message.Data, nil
	})
}

// ReachBack gives the first place from which the stream can be read, looking back no further than wanted.
// That is before [State.First] if an erasure has moved the oldest messages.
func (s *Stream) ReachBack(ctx context.Context, state State, wanted uint64) (uint64, error) {
	first := state.First
	for first > max(wanted, 1) {
		p, err := s.pointerOf(ctx, first-1)
		if err != nil || p.place == 0 {
			return first, err
		}
		first--
	}
	return first, nil
}

// markDropped says that nothing is to be read at a place. If another erasure has moved the copy that began there, its pointer stands.
func (s *Stream) markDropped(ctx context.Context, place, partOf uint64) error {
	last, err := s.pointerOf(ctx, place)
	if err != nil || last.place != 0 {
		return err
	}
	return s.point(ctx, place, pointer{PartOf: partOf}, last)
}

// move stores the copy that is to be read at a place.
//
// It fails if another erasure has written that place's pointer meanwhile. That one may have
// deleted the parts that this has just stored, and a pointer to them would lose the copy.
func (s *Stream) move(ctx context.Context, place uint64, c Copy) error {
	last, err := s.pointerOf(ctx, place)
	if err != nil {
		return err
	}
	next := pointer{epoch: c.Epoch}
	for _, part := range s.split(s.rewrittenSubject(), c.Epoch, c.Body) {
		part.Header.Set(headerPlace, strconv.FormatUint(place, 10))
		at, err := s.publish(ctx, part)
		if err != nil {
			return err
		}
		next.Parts = append(next.Parts, at)
	}
	return s.point(ctx, place, next, last)
}

// point writes a place's pointer, unless another has come after last.
func (s *Stream) point(ctx context.Context, place uint64, next, last pointer) error {
	body, _ := json.Marshal(next) // It holds only numbers.
	_, err := s.publish(ctx, newMessage(s.pointerSubject(place), next.epoch, body), jetstream.WithExpectLastSequencePerSubject(last.place))
	return err
}

func (s *Stream) publish(ctx context.Context, message *nats.Msg, options ...jetstream.PublishOpt) (place uint64, err error) {
	ctx, cancel := context.WithTimeout(ctx, nextWithin)
	defer cancel()
	ack, err := s.js.PublishMsg(ctx, message, options...)
	if err != nil {
		return 0, fmt.Errorf("storing a rewritten copy: %w", err)
	}
	return ack.Sequence, nil
}
