package consumer

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"
)

// ErrAhead says that the consumer passes over intents. NATS 2.10 leaves it so
// when a power cut takes the stream's newest messages and not the consumer's place.
var ErrAhead = errors.New("the consumer is ahead of its stream, and skips intents")

// A position is the consumer's place and, as it was just afterwards, the stream's extent.
type position struct {
	consumer *jetstream.ConsumerInfo
	stream   *jetstream.StreamInfo
}

func (p position) isAhead() bool {
	state := p.stream.State
	if p.consumer.Delivered.Stream > state.LastSeq {
		return true
	}
	// Once new messages have filled the gap, a work queue still holds those that the consumer takes for acked.
	return p.stream.Config.Retention == jetstream.WorkQueuePolicy && state.Msgs > 0 && state.FirstSeq <= p.consumer.AckFloor.Stream
}

func (s Streams) readPosition(ctx context.Context, js jetstream.JetStream) (position, error) {
	consumer, err := js.Consumer(ctx, s.Intents(), durable)
	if err != nil {
		return position{}, err
	}
	stream, err := js.Stream(ctx, s.Intents())
	if err != nil {
		return position{}, err
	}
	return position{consumer.CachedInfo(), stream.CachedInfo()}, nil
}

// findAhead returns the settings of a consumer that is ahead, or nil. It looks twice,
// because a work queue removes a message a moment after the consumer has counted its ack.
func (s Streams) findAhead(ctx context.Context, js jetstream.JetStream) (*jetstream.ConsumerConfig, error) {
	first, err := s.readPosition(ctx, js)
	if err != nil || !first.isAhead() {
		return nil, err
	}
	sleep(ctx, remakeAfter)
	second, err := s.readPosition(ctx, js)
	if err != nil || !second.isAhead() {
		return nil, err
	}
	before, after := first.stream.State, second.stream.State
	if before.Msgs > 0 && before.FirstSeq != after.FirstSeq { // The stream is catching up with the acks.
		return nil, nil
	}
	return &second.consumer.Config, nil
}

// repairPosition makes a consumer that is ahead again, with the settings that it had.
// The new one delivers all that the stream holds, and admission knows what it has seen.
func (c *Consumer) repairPosition(ctx context.Context, js jetstream.JetStream) error {
	s := c.config.Streams
	settings, err := s.findAhead(ctx, js)
	if settings == nil {
		return err
	}
	if s.Verify {
		return fmt.Errorf("%w; delete %q of %s, and create it again", ErrAhead, durable, s.Intents())
	}
	err = js.DeleteConsumer(ctx, s.Intents(), durable)
	if err != nil && !errors.Is(err, jetstream.ErrConsumerNotFound) { // Another executor may have been first.
		return fmt.Errorf("%w; delete %q of %s, or let this user publish to $JS.API.CONSUMER.DELETE.%[3]s.%[2]s: %[4]w", ErrAhead, durable, s.Intents(), err)
	}
	if _, err := js.CreateConsumer(ctx, s.Intents(), *settings); err != nil {
		return fmt.Errorf("making the consumer %q of %s again: %w", durable, s.Intents(), err)
	}
	c.config.Log.Warn().Str("stream", s.Intents()).Msg("the consumer was ahead of its stream, and has been made again; intents that NATS lost must be sent again")
	return nil
}
