package witness

import (
	"context"
	"strconv"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/semelhq/semel/internal/store/messages"
)

// partsWithin is how long after a copy's first part its last may still come. Its writer gives up far sooner.
const partsWithin = time.Minute

// A Rewrite goes through the stream, and puts other bodies in the places of some copies. It may be cut short at any point.
type Rewrite struct {
	// From is the place to begin at. Run leaves it at the place to go on from, or at 0 once it has reached the end.
	From uint64
	// Until is when Run should stop. It first finishes the page and the copies that it has begun.
	Until time.Time
	// Change returns, for each body, a new one, or nil if that is to stay.
	Change func(bodies [][]byte) ([][]byte, error)
	// DryRun has Run write and delete nothing.
	DryRun bool
	// Changed counts the copies that were rewritten. Unfinished counts those at the end whose last part has yet to come.
	Changed, Unfinished int

	witness *Stream
	stream  *messages.Stream
	begun   map[uint64]*storedCopy
}

// A storedCopy is a copy with the messages that hold it.
type storedCopy struct {
	Copy
	name   uint64
	places []uint64
	began  time.Time
	// readAt is its place in the order of copies. That is its first message's, unless it has been rewritten before.
	readAt uint64
	// spansFence says that a fence came between its parts, so it never counted.
	spansFence bool
}

// Run carries out a rewrite.
func (s *Stream) Run(ctx context.Context, r *Rewrite) (err error) {
	if r.stream, err = messages.Open(ctx, s.js, s.streams.Witness()); err != nil {
		return err
	}
	r.witness, r.begun = s, map[uint64]*storedCopy{}
	ended, err := r.stream.Walk(ctx, r.From, func(page []*jetstream.RawStreamMsg) (bool, error) {
		if err := r.rewritePage(ctx, page); err != nil {
			return false, err
		}
		return len(r.begun) > 0 || time.Now().Before(r.Until), nil
	})
	if !ended {
		return err
	}
	r.From = 0
	err = r.dropBegunBefore(ctx, time.Now().Add(-partsWithin))
	r.Unfinished = len(r.begun)
	return err
}

func (r *Rewrite) rewritePage(ctx context.Context, page []*jetstream.RawStreamMsg) error {
	if len(page) == 0 {
		return nil
	}
	var whole []*storedCopy
	var bodies [][]byte
	for _, message := range page {
		c, err := r.add(ctx, message)
		if err != nil {
			return err
		}
		if c != nil {
			whole, bodies = append(whole, c), append(bodies, c.Body)
		}
	}
	changed, err := r.Change(bodies)
	if err != nil {
		return err
	}
	for i, body := range changed {
		if body == nil {
			continue
		}
		if err := r.replace(ctx, whole[i], body); err != nil {
			return err
		}
		r.Changed++
	}
	last := page[len(page)-1]
	r.From = last.Sequence + 1
	return r.dropBegunBefore(ctx, last.Time.Add(-partsWithin))
}

// add returns a copy once it is whole. It deletes a part whose copy has lost its beginning, since nothing can read that.
func (r *Rewrite) add(ctx context.Context, message *jetstream.RawStreamMsg) (*storedCopy, error) {
	if message.Subject == r.witness.fenceSubject() {
		for _, c := range r.begun {
			c.spansFence = c.readAt == c.places[0]
		}
	}
	if message.Subject != r.witness.copySubject() && message.Subject != r.witness.rewrittenSubject() {
		return nil, nil
	}
	name, part, parts := partOf(message.Header)
	c := r.begun[name]
	switch {
	case part == 1:
		c = &storedCopy{Copy: Copy{Epoch: epochOf(message.Header)}, name: name, began: message.Time, readAt: message.Sequence}
		if place, err := strconv.ParseUint(message.Header.Get(headerPlace), 10, 64); err == nil {
			c.readAt = place
		}
	case c == nil:
		return nil, r.drop(ctx, name, message.Sequence)
	}
	c.Body, c.places = append(c.Body, message.Data...), append(c.places, message.Sequence)
	if part < parts {
		r.begun[name] = c
		return nil, nil
	}
	delete(r.begun, name)
	if len(c.places) < parts { // Another erasure has moved it, and is deleting its parts.
		return nil, nil
	}
	return c, nil
}

func (r *Rewrite) replace(ctx context.Context, c *storedCopy, body []byte) error {
	if r.DryRun {
		return nil
	}
	if c.spansFence {
		return r.drop(ctx, c.name, c.places...)
	}
	if err := r.witness.move(ctx, c.readAt, Copy{c.Epoch, body}); err != nil {
		return err
	}
	others := c.places
	if c.readAt == c.places[0] {
		if err := r.stream.Delete(ctx, c.readAt); err != nil {
			return err
		}
		others = c.places[1:]
	}
	return r.drop(ctx, c.name, others...)
}

// drop deletes messages that no reader needs, and leaves word of that.
func (r *Rewrite) drop(ctx context.Context, name uint64, places ...uint64) error {
	if r.DryRun {
		return nil
	}
	for _, place := range places {
		if err := r.witness.markDropped(ctx, place, name); err != nil {
			return err
		}
		if err := r.stream.Delete(ctx, place); err != nil {
			return err
		}
	}
	return nil
}

// dropBegunBefore deletes the parts of copies whose writers died. They cannot be read, so nobody can tell what they hold.
func (r *Rewrite) dropBegunBefore(ctx context.Context, limit time.Time) error {
	for name, c := range r.begun {
		if c.began.Before(limit) {
			if err := r.drop(ctx, name, c.places...); err != nil {
				return err
			}
			delete(r.begun, name)
		}
	}
	return nil
}
