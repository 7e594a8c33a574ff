package drill

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/text/terminal"
)

const noEffect = "an answer was read as a success, and the provider holds no effect. Add a rule for that answer"

// judge holds what Semel says of a task that met a fault against the provider's records.
func (d *Drill) judge(ctx context.Context, t *task, explanation *intent.Explanation, rested time.Time) outcome {
	view, log := &explanation.Intent, t.seen()
	o := outcome{Trial: Trial{Value: t.value}, tally: tallyOf(t, explanation)}
	if !log.faultAt.IsZero() && view.AtRest() {
		o.recovery = rested.Sub(log.faultAt)
	}
	want := 0
	if _, taken := log.firstTaken(); taken {
		want = 1
	}
	n, err := d.effects(ctx, t, want)
	log = t.seen()
	if err == nil {
		o.count(n, view.State)
		if d.counter != nil {
			o.Effects = &n
		}
		if n == 1 && want == 1 && t.fault != loseRequest && !log.faultAt.IsZero() {
			o.avoided++
		}
	}
	holds := "the provider holds " + terminal.Count(n, "effect")
	if d.counter == nil {
		holds = fmt.Sprintf("the provider took %s, and its lookup shows %s", terminal.Count(log.unrefused(), "request"), terminal.Count(n, "effect"))
	}
	switch missedAfter := log.missedAfter(d.contract.SettlesWithin); {
	case log.foundNothingSent():
		return d.blame(o, "lookup.found", "it held before any request had been sent. Match on something that only this intent sends, such as its key")
	case missedAfter > 0:
		return d.blame(o, "lookup.settles_within", "it says %s, yet a lookup that began %s after the provider had taken the request said absent%s. "+
			"Raise it or remove it; if the lookup never finds an effect, mend lookup.found", formatDuration(d.contract.SettlesWithin), formatDuration(missedAfter), andHolds(n))
	case err != nil:
		return o.unjudged(err)
	case n > 1:
		return d.blameRepeat(o, explanation, holds)
	case n == 0 && view.State == intent.Succeeded:
		return d.blame(o, "classify", noEffect)
	case n == 1 && (view.State == intent.Failed || view.State == intent.Dead):
		return d.blame(o, keyThatRuledOut(explanation), "%s, yet Semel was led to rule that out: %s", holds, describeEnd(explanation))
	case log.faultAt.IsZero(), log.unrefused() == 0 && len(log.requests) > 0:
		return o.is(NotTested, "the provider took no request: %s", describeEnd(explanation))
	case !view.AtRest():
		return o.is(NotTested, "the intent had not come to rest after %s: %s", formatDuration(d.restWithin()), describeEnd(explanation))
	case d.counter == nil && log.unrefused() > 1:
		return o.is(NotTested, "the provider got %d requests, and a lookup cannot see a second effect; give --count", log.unrefused())
	}
	return o.is(Passed, "%s; %s", holds, describeEnd(explanation))
}

func andHolds(n int) string {
	if n > 1 {
		return fmt.Sprintf(", and the provider now holds %d effects", n)
	}
	return ""
}

// tallyOf counts what a task took, whatever came of it.
func tallyOf(t *task, explanation *intent.Explanation) tally {
	sum := tally{tasks: 1, calls: len(explanation.Attempts), lookups: t.seen().lookups}
	if state := explanation.Intent.State; !state.Final() {
		sum.interventions = 1
		if state != intent.Dead {
			sum.unresolved = 1
		}
	}
	return sum
}

// count leaves a task in doubt out of both the completed and the missed, since its owner has yet to speak.
func (t *tally) count(effects int, state intent.State) {
	switch {
	case effects > 1:
		t.duplicates += effects - 1
	case effects == 1 && state == intent.Succeeded:
		t.completed++
	case effects == 0 && (state.Final() || state == intent.Dead):
		t.missed++
	}
}

// blameRepeat names the promise on which the last attempt's warrant rested.
func (d *Drill) blameRepeat(o outcome, explanation *intent.Explanation, holds string) outcome {
	switch classifier.Warrant(explanation.Attempts[len(explanation.Attempts)-1].Warrant) {
	case classifier.SameKey:
		if d.keyHonored().Result == Passed {
			return d.blame(o, "idempotency.retention", "%s after a retry under a key that it honors at first. Lower it to what the provider promises", holds)
		}
		return d.blame(o, "idempotency.header", "%s after a retry under the same key. Check where it looks for a key; if it honors none, remove idempotency", holds)
	case classifier.Repeatable:
		return d.blame(o, "effect", "%s after a second call, so the tool is not idempotent. Declare effect: write", holds)
	case classifier.NotExecuted:
		return d.blame(o, keyThatRuledOut(explanation), "%s after a retry, which it allowed by ruling the first out", holds)
	}
	return o.is(Failed, "%s after one request; find what sends requests again on their way", holds)
}

// keyThatRuledOut is the key on whose word an attempt was held to have had no effect.
func keyThatRuledOut(explanation *intent.Explanation) string {
	clearedBy := func(proof classifier.Proof) bool {
		return slices.ContainsFunc(explanation.Attempts, func(a intent.Attempt) bool { return a.ClearedBy == string(proof) })
	}
	switch {
	case clearedBy(classifier.ByLookup):
		return "lookup.settles_within"
	case clearedBy(classifier.ByFailure):
		return "lookup.failed"
	}
	return "classify"
}

// workerKeys names what a worker's tool has in place of the keys that only the file's own tools have.
var workerKeys = map[string]string{"idempotency.header": "idempotency", "lookup.found": "lookup", "lookup.failed": "lookup", "classify": "function"}

// blame fails a trial, and names the line of the contract that it has shown to be false.
// A worker's contract may be in its code, so that has only a key.
func (d *Drill) blame(o outcome, key, format string, args ...any) outcome {
	if d.Worker != nil {
		if name, renamed := workerKeys[key]; renamed {
			key = name
		}
		o.FalseLine = &Line{Key: "tools." + d.Tool + "." + key}
		return o.is(Failed, "%s is false: %s", o.FalseLine.Key, fmt.Sprintf(format, args...))
	}
	line := &Line{}
	line.File, line.Line, line.Key = d.Config.Locate(d.Tool, key)
	o.FalseLine = line
	return o.is(Failed, "%s:%d: %s is false: %s", line.File, line.Line, line.Key, fmt.Sprintf(format, args...))
}

// describeEnd says what became of an intent, and on what grounds.
func describeEnd(explanation *intent.Explanation) string {
	view := &explanation.Intent
	text := fmt.Sprintf("Semel says %s after %s", view.State, terminal.Count(len(explanation.Attempts), "attempt"))
	if n := len(explanation.Attempts); n > 1 {
		text += " (" + explanation.Attempts[n-1].Warrant + ")"
	}
	switch n := len(explanation.Evidence); {
	case view.Error != nil:
		return text + ": " + terminal.Cut(view.Error.Message, maxQuote)
	case view.Case != nil:
		return text + ", and " + view.Case.Role + " would be asked"
	case view.State == intent.Succeeded && n > 0:
		return fmt.Sprintf("%s, as a %s shows", text, explanation.Evidence[n-1].Source)
	}
	return text
}
