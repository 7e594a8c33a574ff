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
	var inherited, own []string
	if id, isUndo := intent.Undoes(it.ID); isUndo {
		inherited = t.intent(id).About
	}
	if known := cmp.Or(t.catalog.Tool(it.Tool), t.catalog.WorkerTool(it.Tool)); known != nil && known.Policy.About != nil {
		own = known.Policy.About(callOf(t.catalog, it))
	}
	it.About = record.AboutValues(slices.Concat(it.About, inherited, own))
}
