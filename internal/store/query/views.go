package query

import (
	"context"

	"github.com/semelhq/semel/dedupe"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/rules"
)

// Intent returns an intent's view, or nil if there is no such intent.
func (r *Reader) Intent(ctx context.Context, id string) (*intent.View, error) {
	view, _, err := r.intent(ctx, id)
	return view, err
}

// intent also returns the record, unless that has been pruned.
func (r *Reader) intent(ctx context.Context, id string) (*intent.View, *rules.Intent, error) {
	if !possible(id) {
		return nil, nil, nil
	}
	snap, err := r.read(ctx, intentKey(id), rules.Key{Kind: rules.ClaimKey, Name: id})
	if err != nil {
		return nil, nil, err
	}
	it := snap.Intents[id]
	if it == nil {
		if claim := snap.Claims[id]; claim.Tool != "" {
			return rules.PrunedView(claim), nil, nil
		}
		return nil, nil, nil
	}
	if err := r.addTwins(ctx, snap); err != nil {
		return nil, nil, err
	}
	return rules.View(it, snap.Intents[it.SameAs]), it, nil
}

// Undo returns the view of an intent's undo, or its own while there is none.
// Coming says that an executor with the tool has yet to begin the undo.
func (r *Reader) Undo(ctx context.Context, id string) (view *intent.View, coming bool, err error) {
	snap, err := r.read(ctx, intentKey(id), intentKey(intent.UndoID(id)))
	if err != nil {
		return nil, false, err
	}
	if undo := snap.Intents[intent.UndoID(id)]; undo != nil {
		return rules.View(undo, nil), false, nil
	}
	if it := snap.Intents[id]; it != nil {
		return rules.View(it, nil), !it.CallAt.IsZero(), nil
	}
	// It may have been pruned while its caller waited.
	if view, err = r.Intent(ctx, intent.UndoID(id)); view == nil && err == nil {
		view, err = r.Intent(ctx, id)
	}
	return view, false, err
}

// Plan returns a plan's view, or nil if there is no such plan.
func (r *Reader) Plan(ctx context.Context, id string) (*intent.PlanView, error) {
	if !possible(id) {
		return nil, nil
	}
	snap, err := r.read(ctx, rules.Key{Kind: rules.FamilyKey, Name: id})
	if err != nil {
		return nil, err
	}
	p := snap.Plans[id]
	if p == nil {
		if claim, taken := snap.Claims[id]; taken && claim.Tool == "" {
			return rules.PrunedPlanView(claim), nil
		}
		return nil, nil
	}
	if err := r.addTwins(ctx, snap); err != nil {
		return nil, err
	}
	return rules.PlanView(p, func(id string) *rules.Intent { return snap.Intents[id] }), nil
}

// Claim returns what an id stands for, or nil if it is free.
func (r *Reader) Claim(ctx context.Context, id string) (*dedupe.Claim, error) {
	if !possible(id) {
		return nil, nil
	}
	snap, err := r.read(ctx, rules.Key{Kind: rules.ClaimKey, Name: id})
	if err != nil {
		return nil, err
	}
	if claim, taken := snap.Claims[id]; taken {
		return &claim, nil
	}
	return nil, nil
}

// addTwins reads what the snapshot's duplicates follow.
func (r *Reader) addTwins(ctx context.Context, snap *rules.Snapshot) error {
	var keys []rules.Key
	for _, it := range snap.Intents {
		if it.SameAs != "" && snap.Intents[it.SameAs] == nil {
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
	for id, twin := range twins.Intents {
		snap.Intents[id] = twin
	}
	return nil
}

// intentKey loads one intent. A step needs its family only for the lock, and reading takes none.
func intentKey(id string) rules.Key { return rules.Key{Kind: rules.IntentKey, Name: id} }

// possible reports whether anything could have this id. One that cannot may not even be text to PostgreSQL.
func possible(id string) bool { return intent.CheckID(id) == nil }
