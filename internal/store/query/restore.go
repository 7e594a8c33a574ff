package query

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/semelhq/semel/internal/core/wire"
)

// LastRepair is the last that wrote anything back or that an admin accepted. It is nil if there has been none.
func (r *Reader) LastRepair(ctx context.Context) (*wire.PastRepair, error) {
	found, err := collect(ctx, r, func(row pgx.CollectableRow) (*wire.PastRepair, error) {
		last := &wire.PastRepair{}
		err := row.Scan(&last.At, &last.Repair)
		last.At = last.At.UTC()
		return last, err
	}, `SELECT repaired_at, repair FROM {schema}.incarnation WHERE only_row AND repair IS NOT NULL`)
	if len(found) == 0 {
		return nil, err
	}
	return found[0], err
}
