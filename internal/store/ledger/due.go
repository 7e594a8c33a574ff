package ledger

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/semelhq/semel/internal/core/rules"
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
	AskTimer   TimerKind = "ask"   // [rules.Intent.AskAt]
	CheckTimer TimerKind = "check" // [rules.Intent.CheckAt]
	CaseTimer  TimerKind = "case"  // a case's review deadline
)

// A TimerQuery bounds a search for timers.
type TimerQuery struct {
	// Calls is how many call timers, and ask timers, to find for each tool, and Others how many of each other kind.
	Calls  map[string]int
	Others int
	// Within takes in those that are nearly due.
	Within time.Duration
	Except []string
}

// Due is what a search for timers found.
type Due struct {
	// Timers are the asks, and then the others, each earliest first.
	Timers []Timer
	// Flows are those of the tools that were named, and of any that is stopped.
	Flows map[string]*rules.Flow
	// Now is the database's time. It is zero if nothing was found.
	Now time.Time
}

// Timers finds the earliest timers.
func (l *Ledger) Timers(ctx context.Context, q TimerQuery) (due Due, err error) {
	tools, most := make([]string, 0, len(q.Calls)), make([]int, 0, len(q.Calls))
	for name, n := range q.Calls {
		tools, most = append(tools, name), append(most, n)
	}
	due.Flows = map[string]*rules.Flow{}
	reads := pinned()
	reads.Queue(l.sql.due, tools, most, q.Within.Seconds(), q.Others, append([]string{}, q.Except...)).Query(func(rows pgx.Rows) error {
		var timer Timer
		var at time.Time
		var facts []byte
		_, err := pgx.ForEachRow(rows, []any{&timer.Kind, &timer.ID, &timer.Tool, &at, &facts, &due.Now}, func() error {
			if facts != nil {
				due.Flows[timer.Tool] = &rules.Flow{Tool: timer.Tool}
				return decode(timer.Tool, facts, due.Flows[timer.Tool])
			}
			timer.In = at.Sub(due.Now)
			due.Timers = append(due.Timers, timer)
			return nil
		})
		return err
	})
	err = l.send(ctx, reads)
	return due, err
}

// Probe finds a due attempt with which to test a provider, or gives "". It takes
// the agents in turn, and of an agent's least tried intents the oldest and the
// newest by turns, so that a run of intents that always fail cannot hide the rest.
// It chooses among the 100,000 that have been due longest.
func (l *Ledger) Probe(ctx context.Context, tool string, outage *rules.Outage, except []string) (id string, err error) {
	reads := pinned()
	reads.Queue(l.sql.probe, tool, outage.Agent, outage.Probes%2 == 1, append([]string{}, except...)).Query(func(rows pgx.Rows) error {
		_, err := pgx.ForEachRow(rows, []any{&id}, func() error { return nil })
		return err
	})
	err = l.send(ctx, reads)
	return id, err
}

// Abandoned finds intents that are due for a tool which no executor offers any more.
func (l *Ledger) Abandoned(ctx context.Context, most int) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, roundTrip)
	defer cancel()
	rows, _ := l.config.Pool.Query(ctx, l.sql.abandoned, rules.Abandoned.Seconds(), most) // CollectRows reports the error
	return pgx.CollectRows(rows, pgx.RowTo[string])
}
