package outbox

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
)

// adoptEvery is how soon a row is found that another process, with older names, left after this one had started.
const adoptEvery = 30 * time.Second

// keepAdopting gives each relay that has a Subject the rows with that subject which wait
// under a destination that none of the relays has. It returns when ctx ends, or if none has a Subject.
func keepAdopting(ctx context.Context, relays []*Relay) {
	var known, subjects, adopters []string
	for _, r := range relays {
		known = append(known, r.config.Destination)
		if r.config.Subject != "" {
			subjects, adopters = append(subjects, r.config.Subject), append(adopters, r.config.Destination)
		}
	}
	if len(subjects) == 0 {
		return
	}
	first := relays[0]
	for {
		var moved int
		count := func(rows pgx.Rows) error { return rows.Scan(&moved) }
		err := run(ctx, first.config.Pool, lazily, count, first.config.Table.adopt, known, subjects, adopters, batchCount)
		if err != nil && ctx.Err() == nil {
			first.databaseLog.Warn().Err(err).Msg("the outbox waits for the database")
		}
		if moved < batchCount && !pause(adoptEvery, ctx.Done()) {
			return
		}
	}
}
