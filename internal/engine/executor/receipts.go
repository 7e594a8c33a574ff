package executor

import (
	"context"
	"time"

	"github.com/semelhq/semel/internal/text/plainjson"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"
	"golang.org/x/sync/semaphore"

	"github.com/semelhq/semel/consumer"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/view"
	"github.com/semelhq/semel/outbox"
)

const (
	// maxReceipts and maxReceiptBytes bound what waits for a slow broker. The
	// sender of a receipt that is dropped sends its message again.
	maxReceipts     = 4096
	maxReceiptBytes = 32 << 20
	// receiptResults is the room for results in one receipt, the same as in an event.
	receiptResults = view.MaxEventResult
)

// receipts tells senders what was committed. It has its own goroutine because
// every method of a connection blocks while it dials, and the ledger must not.
type receipts struct {
	conn    *nats.Conn
	queue   chan receipt
	room    *semaphore.Weighted
	trouble zerolog.Logger
}

type receipt struct {
	subject string
	body    intent.Receipt
}

func newReceipts(conn *nats.Conn, log zerolog.Logger) *receipts {
	return &receipts{
		conn: conn, queue: make(chan receipt, maxReceipts), room: semaphore.NewWeighted(maxReceiptBytes),
		trouble: log.Sample(&zerolog.BurstSampler{Burst: 1, Period: 30 * time.Second}),
	}
}

func (r *receipts) unreadable(m consumer.Message, reason string) {
	r.add(m.Receipt, intent.Receipt{Unreadable: reason})
}

// add never blocks. With no subject it does nothing.
func (r *receipts) add(subject string, body intent.Receipt) {
	if subject == "" {
		return
	}
	body = brief(body, receiptResults)
	if acquired := r.room.TryAcquire(sizeInBytes(body)); !acquired {
		return
	}
	select {
	case r.queue <- receipt{subject, body}:
	default:
		r.room.Release(sizeInBytes(body))
	}
}

// run publishes until ctx has ended and nothing waits.
func (r *receipts) run(ctx context.Context) {
	for ctx.Err() == nil || len(r.queue) > 0 {
		select {
		case next := <-r.queue:
			if err := r.publish(next.subject, next.body); err != nil {
				r.trouble.Warn().Err(err).Msg("cannot publish a receipt")
			}
			r.room.Release(sizeInBytes(next.body))
		case <-ctx.Done():
		}
	}
}

func (r *receipts) publish(subject string, body intent.Receipt) error {
	data, err := plainjson.Marshal(body)
	if err != nil || !r.conn.IsConnected() {
		return err
	}
	data, err = outbox.Shrink(data, int(r.conn.MaxPayload()))
	if err != nil {
		return err
	}
	return r.conn.Publish(subject, data)
}

// brief leaves out the arguments, and the results that do not fit in room bytes.
func brief(body intent.Receipt, room int) intent.Receipt {
	if body.Intent != nil {
		body.Intent = view.Brief(body.Intent, room)
	}
	if body.Plan != nil {
		body.Plan = view.BriefPlan(body.Plan, room)
	}
	return body
}

// sizeInBytes counts the bytes by which receipts differ much in size.
func sizeInBytes(body intent.Receipt) int64 {
	const usual = 1 << 10
	sizeOf := func(v *intent.View) int64 {
		if v == nil {
			return 0
		}
		return usual + int64(len(v.Result))
	}
	size := sizeOf(body.Intent)
	if body.Plan != nil {
		for _, step := range body.Plan.Steps {
			size += sizeOf(step.Intent) + sizeOf(step.Undo)
		}
	}
	return size
}
