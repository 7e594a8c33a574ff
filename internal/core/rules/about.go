package rules

import (
	"cmp"
	"slices"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/record"
)

// setAbout works out whom or what an intent concerns, from its present arguments. It may be repeated.
// Values from earlier arguments stay, because the record still holds what its agent wrote, and an erasure must find that.
func (t *tx) setAbout(it *record.Intent) {
	var inherited []string
	if id, isUndo := intent.Undoes(it.ID); isUndo {
		inherited = t.intent(id).About
	}
	it.About = record.AboutValues(slices.Concat(it.About, inherited, t.ownAbout(it)))
}

// ownAbout is what an intent's tool says of its arguments.
func (t *tx) ownAbout(it *record.Intent) []string {
	known := cmp.Or(t.catalog.Tool(it.Tool), t.catalog.WorkerTool(it.Tool))
	if known == nil || known.Policy.About == nil {
		return nil
	}
	about := func(call intent.Call) ([]string, error) { return known.Policy.About(call), nil }
	values, _ := evaluateCall(t, "about", known, about, callOf(t.catalog, it))
	return values
}
