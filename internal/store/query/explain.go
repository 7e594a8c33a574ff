package query

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/internal/core/view"
)

// Explain says what was authorized, why each attempt was allowed, and what
// shows the outcome. It returns nil if there is no such intent.
func (r *Reader) Explain(ctx context.Context, id string) (*intent.Explanation, error) {
	v, it, err := r.intent(ctx, id)
	if v == nil {
		return nil, err
	}
	if it == nil {
		claim, err := r.Claim(ctx, id)
		if claim == nil {
			return nil, err
		}
		return view.ExplainPruned(v, claim.Fingerprint), nil
	}
	// The journal only grows, so what precedes the record's version agrees with the record.
	entries, err := collect(ctx, r, scanEntry, `SELECT id, version, at, state, notes FROM {schema}.journal
		WHERE id = $1 AND version <= $2 AND (notes IS NOT NULL OR version = 1 OR state NOT IN ('unknown', 'pending'))
		ORDER BY version DESC LIMIT $3`, id, it.Version, view.MaxEntries)
	if err != nil {
		return nil, err
	}
	slices.Reverse(entries)
	return view.Explain(r.catalog.Load().Namespace(), it, v, entries), nil
}

func scanEntry(row pgx.CollectableRow) (entry record.Entry, err error) {
	var notes []byte
	if err := row.Scan(&entry.ID, &entry.Version, &entry.At, &entry.State, &notes); err != nil {
		return entry, err
	}
	entry.At = entry.At.UTC()
	if notes != nil {
		err = decode(entry.ID, notes, &entry.Notes)
	}
	return entry, err
}
