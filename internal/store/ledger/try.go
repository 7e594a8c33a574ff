package ledger

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/semelhq/semel/internal/core/catalog"
	"github.com/semelhq/semel/internal/core/rules"
)

// maxTrialReads bounds how often a trial goes back for more records.
const maxTrialReads = 16

// Try steps a command on a snapshot, and throws away whatever it would change. It takes no lock, so it
// holds up no commit, and works while calls are stopped. It reports whether the step came to an end without an error.
func (l *Ledger) Try(ctx context.Context, cat *catalog.Catalog, command rules.Command) (answered bool, err error) {
	in := rules.Input{Command: command}
	keys := in.Keys(cat)
	for range maxTrialReads {
		var now time.Time
		r := l.newSnapshotReader(keys)
		r.loadStoppedAgents()
		r.batch.Queue("SELECT now()").QueryRow(func(row pgx.Row) error { return row.Scan(&now) })
		if err := r.finish(ctx); err != nil {
			return false, err
		}
		r.snap.Seal(keys)
		out := rules.Step(cat, r.snap, in, now.UTC(), 0)
		if len(out.Needs) == 0 {
			return out.Err == nil, nil
		}
		keys = append(keys, out.Needs...)
	}
	return false, nil
}
