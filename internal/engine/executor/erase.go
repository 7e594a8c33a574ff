package executor

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/semelhq/semel/internal/core/rules"
	"github.com/semelhq/semel/internal/store/ledger"
	"github.com/semelhq/semel/internal/store/messages"
)

// NewErasure returns an eraser, and the stages that it must go through in order. Those of the streams stop at about the time until.
//
// The witness comes before the other streams, because its copies tell which pruned intents were about the value.
func (e *Executor) NewErasure(value string, dryRun bool, until time.Time) (*ledger.Eraser, []ledger.Stage) {
	eraser := e.ledger.NewEraser(value, dryRun, func(ctx context.Context, erase rules.Erase) (rules.Erasing, error) {
		return Do(ctx, e, erase)
	})
	streams := e.config.Streams
	sent := func(m *jetstream.RawStreamMsg) ledger.Message { return ledger.SentMessage(m.Header.Get, m.Data) }
	waiting := func(m *jetstream.RawStreamMsg) ledger.Message {
		return ledger.WaitingMessage(fmt.Sprintf("%s: %d", streams.Intents(), m.Sequence), m.Data)
	}
	return eraser, append(eraser.TableStages(),
		streamStage(eraser, streams.Witness(), func(ctx context.Context, from uint64) (uint64, error) { return eraser.EraseWitness(ctx, from, until) }),
		e.siftStage(eraser, streams.Events(), sent, until),
		e.siftStage(eraser, streams.Dead(), sent, until),
		e.siftStage(eraser, streams.Intents(), waiting, until))
}

// streamStage names a stream that cannot be erased, and lets the erasure go on to the next.
func streamStage(eraser *ledger.Eraser, name string, erase func(ctx context.Context, from uint64) (next uint64, err error)) ledger.Stage {
	return func(ctx context.Context, after string) (string, error) {
		from, _ := strconv.ParseUint(after, 10, 64) // It is empty at the start.
		next, err := erase(ctx, from)
		if err != nil {
			eraser.Leave(name, fmt.Sprintf("%v; is NATS up, and may this user read and delete its messages as deploy/nats/permissions.conf allows? Then erase again", err))
		}
		if err != nil || next == 0 {
			return "", ctx.Err()
		}
		return strconv.FormatUint(next, 10), nil
	}
}

// siftStage deletes the messages of a stream that the eraser picks.
func (e *Executor) siftStage(eraser *ledger.Eraser, name string, read func(*jetstream.RawStreamMsg) ledger.Message, until time.Time) ledger.Stage {
	return streamStage(eraser, name, func(ctx context.Context, from uint64) (next uint64, err error) {
		js, err := jetstream.New(e.config.Conn)
		if err != nil {
			return 0, err
		}
		stream, err := messages.Open(ctx, js, name)
		if err != nil {
			return 0, err
		}
		ended, err := stream.Walk(ctx, from, func(page []*jetstream.RawStreamMsg) (bool, error) {
			judged := make([]ledger.Message, len(page))
			for i, m := range page {
				judged[i], next = read(m), m.Sequence+1
			}
			err := eraser.Sift(ctx, judged, func(i int) error { return stream.Delete(ctx, page[i].Sequence) })
			return time.Now().Before(until) && !eraser.IsFull(), err
		})
		if ended {
			return 0, nil
		}
		return next, err
	})
}
