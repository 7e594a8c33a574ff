package query

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/internal/core/view"
)

// Intent returns an intent's view, or nil if there is no such intent.
func (r *Reader) Intent(ctx context.Context, id string) (*intent.View, error) {
	v, _, err := r.intent(ctx, id)
	return v, err
}

// intent also returns the record, unless that has been pruned.
func (r *Reader) intent(ctx context.Context, id string) (*intent.View, *record.Intent, error) {
	if !possible(id) {
		return nil, nil, nil
	}
	snap, err := r.read(ctx, intentKey(id), record.ClaimKey.Of(id))
	if err != nil {
		return nil, nil, err
	}
	it := snap.Intents.Get(id)
	if it == nil {
		if claim := snap.Claims.Get(id); claim != nil && claim.Tool != "" {
			return view.PrunedIntent(claim), nil, nil
		}
		return nil, nil, nil
	}
	if err := r.addTwins(ctx, snap); err != nil {
		return nil, nil, err
	}
	return view.Intent(it, snap.Intents.Get(it.SameAs)), it, nil
}

// Undo returns the view of an intent's undo, or its own while there is none.
// Coming says that an executor with the tool has yet to begin the undo.
func (r *Reader) Undo(ctx context.Context, id string) (v *intent.View, coming bool, err error) {
	snap, err := r.read(ctx, intentKey(id), intentKey(intent.UndoID(id)))
	if err != nil {
		return nil, false, err
	}
	if undo := snap.Intents.Get(intent.UndoID(id)); undo != nil {
		return view.Intent(undo, nil), false, nil
	}
	if it := snap.Intents.Get(id); it != nil {
		return view.Intent(it, nil), !it.CallAt.IsZero(), nil
	}
	// It may have been pruned while its caller waited.
	v, err = r.Intent(ctx, intent.UndoID(id))
	if v == nil && err == nil {
		v, err = r.Intent(ctx, id)
	}
	return v, false, err
}

// Plan returns a plan's view, or nil if there is no such plan.
func (r *Reader) Plan(ctx context.Context, id string) (*intent.PlanView, error) {
	if !possible(id) {
		return nil, nil
	}
	snap, err := r.read(ctx, record.FamilyKey.Of(id))
	if err != nil {
		return nil, err
	}
	p := snap.Plans.Get(id)
	if p == nil {
		if claim := snap.Claims.Get(id); claim != nil && claim.Tool == "" {
			return view.PrunedPlan(claim), nil
		}
		return nil, nil
	}
	if err := r.addTwins(ctx, snap); err != nil {
		return nil, err
	}
	return view.Plan(p, snap.Intents.Get), nil
}

// ContradictedTry is given the latest try of a plan's step. It names a try of that step which was taken
// to have failed and may have happened. It is empty if there is none.
func (r *Reader) ContradictedTry(ctx context.Context, latest string) (string, error) {
	plan := intent.Root(latest)
	snap, err := r.read(ctx, record.FamilyKey.Of(plan))
	if err != nil || snap.Plans.Get(plan) == nil {
		return "", err
	}
	if err := r.addTwins(ctx, snap); err != nil {
		return "", err
	}
	progress := record.ReadProgress(snap.Plans.Get(plan), snap.Intents.Get)
	step := slices.IndexFunc(progress.Latest, func(it *record.Intent) bool { return it != nil && it.ID == latest })
	if step < 0 {
		return "", nil
	}
	return progress.ContradictedTry(step, snap.Intents.Get), nil
}

// Claim returns what an id stands for, or nil if it is free.
func (r *Reader) Claim(ctx context.Context, id string) (*record.Claim, error) {
	if !possible(id) {
		return nil, nil
	}
	snap, err := r.read(ctx, record.ClaimKey.Of(id))
	if err != nil {
		return nil, err
	}
	return snap.Claims.Get(id), nil
}

// ToolsOf gives the tool of each of these intents, whether or not it has been pruned.
func (r *Reader) ToolsOf(ctx context.Context, ids []string) (map[string]string, error) {
	type claim struct{ ID, Tool string }
	claims, err := collect(ctx, r, pgx.RowToStructByPos[claim], `SELECT id, tool FROM {schema}.dedupe WHERE id = ANY($1::text[])`, ids)
	tools := make(map[string]string, len(claims))
	for _, c := range claims {
		tools[c.ID] = c.Tool
	}
	return tools, err
}

// addTwins reads what the snapshot's duplicates follow.
func (r *Reader) addTwins(ctx context.Context, snap *record.Snapshot) error {
	var keys []record.Key
	for _, it := range snap.Intents.All() {
		if it.SameAs != "" && snap.Intents.Get(it.SameAs) == nil {
			keys = append(keys, intentKey(it.SameAs))
		}
	}
	if keys == nil {
		return nil
	}
	twins, err := r.read(ctx, keys...)
	if err != nil {
		return err
	}
	snap.Intents.Put(twins.Intents.All()...)
	return nil
}

// intentKey loads one intent. A step needs its family only for the lock, and reading takes none.
func intentKey(id string) record.Key { return record.IntentKey.Of(id) }

// possible reports whether anything could have this id. One that cannot may not even be text to PostgreSQL.
func possible(id string) bool { return intent.CheckID(id) == nil }
