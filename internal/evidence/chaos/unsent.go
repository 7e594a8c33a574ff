//go:build unix

package chaos

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/semelhq/semel/internal/evidence/chaos/audit"
	"github.com/semelhq/semel/outbox"
)

const (
	selectOutbox = `SELECT coalesce(jsonb_agg(o), '[]'), count(*) FROM semel.outbox o`
	refillOutbox = `INSERT INTO semel.outbox (id, due_at, destination, subject, body, packed)
		SELECT id, now(), $2, subject, body, packed FROM jsonb_populate_recordset(NULL::semel.outbox, $1)`
)

// A loss is what was noted of a restore or a failover.
type loss struct {
	audit.Loss
	backup backup
	// outbox has the rows of that table just before, as JSON.
	outbox []byte
	rows   int
}

// noteLoss reads what the audit needs to know of a loss that is about to come.
func (r *run) noteLoss(ctx context.Context) (loss, error) {
	l, reads := loss{backup: r.backup}, &pgx.Batch{}
	reads.Queue(selectHorizon).QueryRow(func(row pgx.Row) error { return row.Scan(&l.Read) })
	reads.Queue(selectOutbox).QueryRow(func(row pgx.Row) error { return row.Scan(&l.outbox, &l.rows) })
	err := r.pool.SendBatch(ctx, reads).Close()
	return l, err
}

// gatherLosses must come after the outbox is counted. Only a relay can unpack a row, so it puts each loss's rows back for one.
func (r *run) gatherLosses(ctx context.Context, records *audit.Records) error {
	for i, l := range r.losses {
		destination := fmt.Sprint("loss-", i)
		if _, err := r.pool.Exec(ctx, refillOutbox, l.outbox, destination); err != nil {
			return err
		}
		events := r.relay(ctx, destination, l.rows)
		if len(events) < l.rows {
			return fmt.Errorf("only %d of the %d events that waited at a loss could be read", len(events), l.rows)
		}
		for _, e := range events {
			if !e.At.Before(l.backup.horizon) {
				l.Unsent = append(l.Unsent, e)
			}
		}
		records.Losses = append(records.Losses, l.Loss)
	}
	return nil
}

// relay takes so many events from the outbox.
func (r *run) relay(ctx context.Context, destination string, count int) (events []audit.Event) {
	if count == 0 {
		return nil
	}
	ctx, done := context.WithTimeout(ctx, time.Minute)
	defer done()
	collect := func(_ context.Context, messages []outbox.Message) []error {
		for _, m := range messages {
			events = append(events, readEvent(m.Body))
		}
		if len(events) >= count {
			done()
		}
		return nil
	}
	outbox.RunTogether(ctx, outbox.NewRelay(outbox.RelayConfig{Pool: r.pool, Table: outbox.New("semel"), Destination: destination, Send: collect}))
	return events
}
