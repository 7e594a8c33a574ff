//go:build unix

package chaos

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/evidence/chaos/audit"
)

var fenceSubject = streams.EventSubject(intent.NoAgent, "fence")

// readAll closes the stream of events, and reads it to its end. Listening to the
// subjects would be simpler, but would count an event that no stream had stored.
//
// A size limit of one byte refuses every event, which must then stay in the
// outbox. An empty message still passes, and marks the end.
func (b *broker) readAll(ctx context.Context) error {
	var end uint64
	err := retry(ctx, "the stream of events to close", func(ctx context.Context) error {
		stream, err := b.js.Stream(ctx, streams.Events())
		if err != nil {
			return err
		}
		config := stream.CachedInfo().Config
		config.MaxMsgSize = 1
		if _, err := b.js.UpdateStream(ctx, config); err != nil {
			return err
		}
		ack, err := b.js.Publish(ctx, fenceSubject, nil)
		if err == nil {
			end = ack.Sequence
		}
		return err
	})
	for err == nil && b.read < end {
		from := b.read
		err = retry(ctx, fmt.Sprintf("event %d of %d", from+1, end), func(ctx context.Context) error {
			err := b.readOn(ctx, end)
			if b.read == from {
				return err
			}
			return nil
		})
	}
	return err
}

// readOn reads until the end, or an error, and passes over no sequence.
func (b *broker) readOn(ctx context.Context, end uint64) error {
	reader, err := b.js.CreateConsumer(ctx, streams.Events(), jetstream.ConsumerConfig{
		DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: b.read + 1,
		AckPolicy: jetstream.AckNonePolicy, MemoryStorage: true, Replicas: 1, InactiveThreshold: 5 * time.Second,
	})
	if err != nil {
		return err
	}
	messages, err := reader.Messages()
	if err != nil {
		return err
	}
	defer messages.Stop()
	for b.read < end {
		message, err := messages.Next(jetstream.NextContext(ctx))
		if err != nil {
			return err
		}
		meta, err := message.Metadata()
		if err != nil {
			return err
		}
		if meta.Sequence.Stream != b.read+1 {
			return fmt.Errorf("%d came in its place", meta.Sequence.Stream)
		}
		b.read++
		if message.Subject() != fenceSubject {
			b.events = append(b.events, readEvent(message.Data()))
		}
	}
	return nil
}

// A view is what the audit needs of an intent's, a plan's or a case's.
type view struct {
	ID, State, Next string
	Version         int
	Result          struct{ ID string }
}

// readEvent gives one that cannot be read a type which the audit refuses.
func readEvent(data []byte) audit.Event {
	var e struct {
		ID, Type, Subject string
		Time              time.Time
		Data              struct {
			view
			// Intents is a count in the event of a repair.
			Intents json.RawMessage
		}
	}
	if err := json.Unmarshal(data, &e); err != nil {
		e.Type = "unreadable: " + err.Error()
	}
	var restored int
	_ = json.Unmarshal(e.Data.Intents, &restored) // Other events have no such number.
	return audit.Event{
		At: e.Time.UTC(), Restored: restored, ID: e.ID, Type: e.Type, Subject: e.Subject,
		About: e.Data.ID, State: e.Data.State, Next: e.Data.Next, Result: e.Data.Result.ID, Version: e.Data.Version,
	}
}
