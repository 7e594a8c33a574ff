package seeded

import (
	"slices"
	"time"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/rules"
	"github.com/semelhq/semel/internal/evidence/sim/check"
	"github.com/semelhq/semel/internal/evidence/sim/provider"
)

// drawImport imports an older consumer's dead letter, for an action that an agent has asked for since, or may yet.
func (w *world) drawImport() {
	it := w.drawIntent()
	if earlier := w.drawEarlier(); earlier != nil && w.chance(65) {
		it = w.copyOf(earlier)
	}
	if it.Tool == nil {
		return
	}
	it.Origin, it.RepeatOf, it.Minted, it.NotBefore, it.Expires = check.Imported, "", 0, 0, check.Never
	notExecuted := w.chance(35)
	happened := !notExecuted && w.chance(50)
	w.intents[it.ID] = it
	w.say(it.ID, "is imported for %s: %s with %s, run %q (it happened: %t)", it.Agent, it.Tool.Name, written(it, it.Args), it.Run, happened)

	submission := parse(message(it, it.Args))
	e := plain(it.ID, rules.Ask(rules.Import{Agent: it.Agent, Intent: submission.Intent, Raw: submission.Raw,
		Actor: operator(it.Tool.Owner), NotExecuted: notExecuted, Note: note}))
	e.landed = func(*rules.Outcome) {
		if len(it.Attempts) == 0 {
			w.enterImport(it, happened)
		}
	}
	w.send(e)
}

// enterImport writes down what the older consumer did. An import that is refused is no part of the history.
func (w *world) enterImport(it *check.Intent, happened bool) {
	w.expect(it)
	now := w.Elapsed()
	keyless := *it.Tool
	keyless.Retention = 0
	it.Attempts = []*check.Call{{Tool: &keyless, Began: now, Deadline: now, Ended: now, Reported: now, Warrant: check.Imported, Args: it.Args}}
	if happened {
		w.provider.Send(now, wire(&keyless, it.ID, 1, "", now), provider.Fault{})
	}
	if w.chance(40) {
		w.inStorm(w.tail(time.Second, stormFor), func() { w.replan(it, 1) })
	}
}

// equalOf names an intent with an import's tool and arguments that is neither failed nor a duplicate, as the search before a replay does.
func (w *world) equalOf(it *check.Intent) string {
	row := w.store.Intent(it.ID)
	if row == nil || !row.Imported() {
		return ""
	}
	for _, other := range w.store.Intents() {
		if other.ID != row.ID && other.Fingerprint == row.Fingerprint && !slices.Contains([]intent.State{intent.Failed, intent.Duplicate}, other.State) {
			return other.ID
		}
	}
	return ""
}
