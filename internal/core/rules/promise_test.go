package rules_test

import (
	"slices"
	"time"

	"pgregory.net/rapid"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/dedupe"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/internal/core/rules"
	"github.com/semelhq/semel/internal/evidence/sim"
)

// check holds each state against the provider's records. The store has already
// refused a change to a final state, and the scheduler a timer that stays due.
func (r *trial) check(t *rapid.T) {
	if r.Err != nil {
		t.Fatal(r.Err)
	}
	for _, it := range r.Store.Intents() {
		effects, busy := r.Provider.Effects(it.ID), r.Provider.Busy(it.ID)
		noEffect := slices.Contains([]intent.State{intent.Held, intent.Ready, intent.Dead, intent.Failed, intent.Duplicate}, it.State)
		switch {
		case it.State == intent.Succeeded && effects == 0:
			t.Fatalf("%s succeeded with no effect", it.ID)
		case it.Tool == "get":
		case effects > 1 && it.Tool != "put":
			t.Fatalf("%s had %d effects", it.ID, effects)
		case noEffect && effects > 0:
			t.Fatalf("%s is %s, but had an effect", it.ID, it.State)
		case noEffect && busy && it.Attempts[0].Retention == 0: // a straggler with a key gets the stored failure
			t.Fatalf("%s is %s, but may yet have an effect", it.ID, it.State)
		}
	}
	for _, p := range r.Store.Plans() {
		r.checkPlan(t, p)
	}
	for _, c := range r.Store.Cases() {
		// Late word that work was accepted does go against an owner who saw that work fail.
		if c.Kind == intent.CaseContradiction && r.Provider.Count(c.Subject, classifier.FailedForGood) == 0 {
			t.Fatalf("every contract was kept, yet: %s", c.Summary)
		}
	}
	r.checkTwins(t)
}

// checkTwins checks that equal calls in one run have one effect, unless a second was meant.
func (r *trial) checkTwins(t *rapid.T) {
	if r.Now().Sub(sim.Epoch) >= 24*time.Hour {
		return // twins have begun to lapse
	}
	first := map[dedupe.Fingerprint]string{}
	for _, it := range r.Store.Intents() {
		_, isUndo := intent.Undoes(it.ID)
		meant := it.RepeatOf != "" || slices.ContainsFunc(it.Approvals, func(a intent.Approval) bool { return a.For == record.ForRepeat })
		if it.Run == "" || meant || isUndo || it.Tool == "get" || it.Tool == "put" ||
			r.Provider.Effects(it.ID) == 0 || r.Provider.Effects(intent.UndoID(it.ID)) > 0 {
			continue
		}
		if twin, ok := first[it.Fingerprint]; ok && intent.Root(twin) != intent.Root(it.ID) {
			t.Fatalf("%s and %s are twins, and both had an effect", twin, it.ID)
		}
		first[it.Fingerprint] = it.ID
	}
}

// tries lists the intents that have run a step.
func (r *trial) tries(p *record.Plan, step intent.Step) (tries []*record.Intent) {
	for {
		it := r.Store.Intent(intent.StepID(p.ID, step.Name, len(tries)+1))
		if it == nil {
			return tries
		}
		tries = append(tries, it)
	}
}

// stands reports whether the provider has an effect that was not undone, and that nobody has taken over.
func (r *trial) stands(p *record.Plan, it *record.Intent) bool {
	acknowledged := slices.ContainsFunc(r.Store.Cases(), func(c *record.Case) bool {
		return c.Closed != nil && c.Closed.Decision == intent.Acknowledge &&
			(c.Kind == intent.CaseCorrection && c.Subject == it.ID || c.Subject == p.ID && c.About == intent.UndoID(it.ID))
	})
	return it.Tool != "get" && r.Provider.Effects(it.ID) > 0 && r.Provider.Effects(intent.UndoID(it.ID)) == 0 && !acknowledged
}

func (r *trial) checkPlan(t *rapid.T, p *record.Plan) {
	for _, step := range p.Spec.Steps {
		var done, borrowed int
		for _, it := range r.tries(p, step) {
			if it.Tool != "get" {
				done += min(r.Provider.Effects(it.ID), 1)
			}
			// The effect of a twin with other arguments is not the step's.
			if it.State == intent.Succeeded && it.Tool == "get" || r.Provider.Effects(it.SameAs) > 0 && len(r.View(it.ID).Differs) == 0 {
				borrowed++
			}
			if p.State == intent.PlanUndone && r.stands(p, it) {
				t.Fatalf("%s is undone, but %s stands", p.ID, it.ID)
			}
			if p.State.Final() && !it.State.Final() {
				t.Fatalf("%s is %s, but %s is %s", p.ID, p.State, it.ID, it.State)
			}
		}
		if done+borrowed > 1 || p.State == intent.PlanSucceeded && done+borrowed == 0 {
			t.Fatalf("%s is %s, and its step %s has %d effects", p.ID, p.State, step.Name, done+borrowed)
		}
	}
}

// checkCommit checks what must hold at the moment of a change.
func (r *trial) checkCommit(c *rules.Outcome) {
	for _, entry := range c.Journal {
		r.t.Logf("  %s %s %s %+v", entry.At.Format("15:04:05.000"), entry.ID, entry.State, entry.Notes)
	}
	for _, p := range c.Plans.All() {
		if was, ended := r.ended[p.ID]; ended && p.State != was && (was == intent.PlanUndone || !p.UndoRequested) {
			r.t.Fatalf("%s had ended as %s, and is now %s", p.ID, was, p.State)
		}
		if p.State.Final() {
			r.ended[p.ID] = p.State
		}
	}
	for _, it := range c.Intents.All() {
		if id, isUndo := intent.Undoes(it.ID); isUndo && it.Version == 1 {
			r.checkUndo(r.Store.Intent(id), it)
		}
	}
}

// checkUndo checks that an undo begins with nothing in doubt, and in its turn.
func (r *trial) checkUndo(original, undo *record.Intent) {
	if original.State != intent.Succeeded {
		r.t.Fatalf("%s is undone while it is %s", original.ID, original.State)
	}
	if undo.State != intent.Failed && len(undo.ApprovalNeeds) == 0 && r.Provider.Busy(original.ID) && original.Attempts[0].Retention == 0 {
		r.t.Fatalf("%s is undone with no approval, while an attempt could still land", original.ID)
	}
	p := r.Store.Plan(intent.Root(original.ID))
	if p == nil || r.undoneAlone[original.ID] {
		return
	}
	later := false
	for _, step := range p.Spec.Steps {
		tries := r.tries(p, step)
		for _, it := range tries {
			if !it.State.Final() || later && r.stands(p, it) {
				r.t.Fatalf("%s is undone before %s, which is %s", original.ID, it.ID, it.State)
			}
		}
		later = later || slices.Contains(tries, original)
	}
}

// checkNothingForgotten checks, once all is calm, that whatever has not ended waits on an open case.
func (r *trial) checkNothingForgotten() {
	open := func(match func(*record.Case) bool) bool {
		return slices.ContainsFunc(r.Store.Cases(), func(c *record.Case) bool { return c.Closed == nil && match(c) })
	}
	waits := func(on *intent.CaseRef) bool {
		return on != nil && open(func(c *record.Case) bool { return c.ID == on.ID })
	}
	// An intent whose twin is being undone has a timer, and that undo waits on a case of its own.
	awaitsUndo := func(it *record.Intent) bool {
		return it != nil && it.State == intent.Ready && it.Unvetted && it.AskAt.After(r.Now())
	}
	dead := map[string]bool{}
	for _, it := range r.Store.Intents() {
		if it.State == intent.Dead {
			dead[it.Tool] = true
		} else if !it.State.Final() && !awaitsUndo(it) && !waits(r.View(it.ID).Case) {
			r.t.Fatalf("%s is %s, and waits on no case", it.ID, it.State)
		}
	}
	for _, name := range toolNames {
		if has := open(func(c *record.Case) bool { return c.Kind == intent.CaseDeadLetters && c.Tool == name }); has != dead[name] {
			r.t.Fatalf("%s has dead intents: %t, and a case for them: %t", name, dead[name], has)
		}
	}
	for _, p := range r.Store.Plans() {
		if !p.State.Final() && !slices.ContainsFunc(record.ReadProgress(p, r.Store.Intent).Outcomes, awaitsUndo) && !waits(r.PlanView(p.ID).Case) {
			r.t.Fatalf("%s is %s, and waits on no case", p.ID, p.State)
		}
	}
}

// unfinished lists the intents and plans that have not ended, and the subjects of open cases.
func (r *trial) unfinished() (ids []string) {
	for _, it := range r.Store.Intents() {
		if !it.State.Final() {
			ids = append(ids, it.ID)
		}
	}
	for _, p := range r.Store.Plans() {
		if !p.State.Final() {
			ids = append(ids, p.ID)
		}
	}
	for _, c := range r.Store.Cases() {
		if c.Closed == nil {
			ids = append(ids, c.Subject)
		}
	}
	return ids
}
