package executor

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/google/uuid"
	"github.com/rs/zerolog"

	"github.com/semelhq/semel/consumer"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/engine/intake"
)

// intakeDoor is the door for the application's outbox in the executor's own database.
type intakeDoor struct {
	*Executor
	unreadableLog zerolog.Logger
}

func (e *Executor) relayIntake(ctx context.Context) {
	door := intakeDoor{e, e.config.Log.Sample(&zerolog.BurstSampler{Burst: 1, Period: 30 * time.Second})}
	intake.NewRelay(intake.Config{Pool: e.config.Pool, Schema: e.config.Streams.Namespace, Door: door, Log: e.config.Log}).Run(ctx)
}

func (intakeDoor) Open() error { return nil }

// Send waits for its commits, so that no more than one batch is queued at the ledger.
func (d intakeDoor) Send(ctx context.Context, rows []intake.Row, confirm func(uuid.UUID)) error {
	var unreadable []intake.Row
	var causes []error
	outcomes := make(chan error, len(rows))
	for _, row := range rows {
		submission, err := intent.Parse(row.Body)
		if bad := intent.CheckAgent(row.Agent); bad != nil { // written past the function
			row.Agent, err = intent.NoAgent, bad
		}
		if err != nil {
			unreadable, causes = append(unreadable, row), append(causes, err)
			continue
		}
		d.consume(ctx, consumer.Message{Agent: row.Agent, Submission: submission, SentAt: row.WrittenAt}, func(err error) {
			if err == nil {
				confirm(row.ID)
			}
			outcomes <- err
		})
	}
	first := d.addDeadLetters(ctx, unreadable, causes, confirm)
	for range len(rows) - len(unreadable) {
		select {
		case err := <-outcomes:
			first = cmp.Or(first, err)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return first
}

// addDeadLetters names each dead letter after its row, so a row that goes twice makes one.
func (d intakeDoor) addDeadLetters(ctx context.Context, rows []intake.Row, causes []error, confirm func(uuid.UUID)) error {
	if len(rows) == 0 {
		return nil
	}
	namespace := d.config.Streams.Namespace
	letters := make([]consumer.DeadLetter, len(rows))
	for i, row := range rows {
		letters[i] = consumer.DeadLetter{
			ID:    fmt.Sprintf("%s~%x", intent.CodeUnreadable, row.ID[:]),
			Agent: row.Agent, Subject: namespace + ".publish", Reason: causes[i].Error(), ReceivedAt: row.WrittenAt, Body: row.Body,
		}
	}
	copies, err := consumer.NewDeadLetters(d.config.Pool, namespace).Add(ctx, letters)
	if err != nil {
		return err
	}
	d.relays.committed(copies)
	for _, row := range rows {
		confirm(row.ID)
	}
	d.unreadableLog.Warn().Int("rows", len(rows)).Str("first_id", letters[0].ID).
		Msg("unreadable rows of the application's outbox became dead letters; `semel dead list` says why")
	return nil
}
