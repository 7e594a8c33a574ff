package ledger

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/semelhq/semel/internal/rules"
)

// A Timer is a due time that a step has stored. Finding one claims nothing:
// the step that it leads to takes the lock, and looks again.
type Timer struct {
	Kind TimerKind
	// ID is the intent's or the case's.
	ID, Tool string
	// In is how long until it is due, or negative if it is.
	In time.Duration
}

// TimerKind is which of the stored times a [Timer] is.
type TimerKind string

// The kinds of timer.
const (
	CallTimer  TimerKind = "call"  // [rules.Intent.CallAt]
	CheckTimer TimerKind = "check" // [rules.Intent.CheckAt]
	CaseTimer  TimerKind = "case"  // a case's review deadline
)

// A TimerQuery bounds a search for timers.
type TimerQuery struct {
	// Calls is how many call timers to find for each tool, and Others how many of each other kind.
	Calls  map[string]int
	Others int
	// Within takes in those that are nearly due.
	Within time.Duration
	Except []string
}

// Timers finds the earliest timers, in order.
func (l *Ledger) Timers(ctx context.Context, q TimerQuery) (timers []Timer, err error) {
	tools, most := make([]string, 0, len(q.Calls)), make([]int, 0, len(q.Calls))
	for name, n := range q.Calls {
		tools, most = append(tools, name), append(most, n)
	}
	// A batch is one implicit transaction, which the settings last for.
	reads := &pgx.Batch{}
	reads.Queue("SELECT " + pinPlans)
	reads.Queue(l.sql.due, tools, most, q.Within.Seconds(), q.Others, append([]string{}, q.Except...)).Query(func(rows pgx.Rows) error {
		var timer Timer
		var seconds float64
		_, err := pgx.ForEachRow(rows, []any{&timer.Kind, &timer.ID, &timer.Tool, &seconds}, func() error {
			timer.In = time.Duration(seconds * float64(time.Second))
			timers = append(timers, timer)
			return nil
		})
		return err
	})
	err = l.send(ctx, reads)
	return timers, err
}

// Abandoned finds intents that are due for a tool which no executor offers any more.
func (l *Ledger) Abandoned(ctx context.Context, most int) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, roundTrip)
	defer cancel()
	rows, _ := l.config.Pool.Query(ctx, l.sql.abandoned, rules.Abandoned.Seconds(), most) // CollectRows reports the error
	return pgx.CollectRows(rows, pgx.RowTo[string])
}
