package seeded

import (
	"slices"
	"time"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/internal/core/rules"
	"github.com/semelhq/semel/internal/core/view"
	"github.com/semelhq/semel/internal/evidence/sim/check"
)

// A witness writes down plain facts for the checker.
type witness struct {
	history check.History
	intents map[string]*check.Intent
	cases   map[string]*check.Case
	// unsent are the attempts whose request has not left yet.
	unsent map[string][]*job
	tally  Tally
	// story is kept only if telling is set.
	telling bool
	story   []line
}

func newWitness() witness {
	return witness{intents: map[string]*check.Intent{}, cases: map[string]*check.Case{}, unsent: map[string][]*job{}, tally: Tally{}}
}

func (w *world) expect(it *check.Intent) {
	w.intents[it.ID], w.history.Intents = it, append(w.history.Intents, it)
}

func (w *world) took(it *check.Intent, r check.Request) {
	r.At = w.Elapsed()
	it.Requests = append(it.Requests, r)
	w.tally.add("acts", r.Kind)
	w.say(it.ID, "%s (forced: %t)", r.Kind, r.Force)
}

func (w *world) told(v *intent.View) {
	it := w.intents[v.ID]
	it.Told = append(it.Told, check.Said{At: w.Elapsed(), State: string(v.State), SameAs: v.SameAs, Next: string(v.Next), Undone: v.Undone, Differs: len(v.Differs)+len(v.Amended) > 0})
}

func (w *world) toldOfPlan(v *intent.PlanView) {
	told := check.PlanAnswer{At: w.Elapsed(), State: string(v.State), Next: string(v.Next), Pruned: v.Pruned}
	for _, step := range v.Steps {
		told.Stands = append(told.Stands, step.Stands)
	}
	p := w.specs[v.ID].facts
	p.Told = append(p.Told, told)
}

// poll has an agent ask what has become of an intent or a plan, unless that is pruned.
func (w *world) poll(id string) {
	w.Tick()
	if row := w.store.Intent(id); row != nil {
		w.told(view.Intent(row, w.store.Intent(row.SameAs)))
	}
	if row := w.store.Plan(id); row != nil {
		w.toldOfPlan(view.Plan(row, w.store.Intent))
	}
}

// stateOf is an intent's state, or empty if it is not on record yet.
func stateOf(it *check.Intent) intent.State {
	if len(it.Said) == 0 {
		return ""
	}
	return intent.State(it.Said[len(it.Said)-1].State)
}

// span begins or ends the span of a tool or an agent, unless it has already.
func (w *world) span(spans []check.Span, of string, holds bool) []check.Span {
	switch i := slices.IndexFunc(spans, func(s check.Span) bool { return s.Of == of && s.Until == check.Never }); {
	case holds && i < 0:
		return append(spans, check.Span{Of: of, From: w.Elapsed(), Until: check.Never})
	case !holds && i >= 0:
		spans[i].Until = w.Elapsed()
	}
	return spans
}

func notesOn(c *rules.Outcome, id string) []record.Note {
	for _, entry := range c.Journal {
		if entry.ID == id {
			return entry.Notes
		}
	}
	return nil
}

// observe hears of a commit, and lets agents and operators hear of it.
func (w *world) observe(s *setup, c *rules.Outcome) {
	w.tellCommit(c)
	for _, row := range c.Intents.All() {
		w.observeIntent(s, row, notesOn(c, row.ID))
	}
	for _, row := range c.Plans.All() {
		if p := w.specs[row.ID].facts; len(p.Said) == 0 || p.Said[len(p.Said)-1].State != string(row.State) {
			p.Said = append(p.Said, check.Said{At: w.Elapsed(), State: string(row.State)})
		}
	}
	for _, row := range c.Cases.All() {
		if w.cases[row.ID] == nil {
			opened := &check.Case{Kind: string(row.Kind), Role: row.Role, Subject: row.Subject, About: row.About, Opened: w.Elapsed(), Closed: check.Never}
			opened.ForBudget = row.Need != nil && row.Need.For == record.ForBudget
			w.cases[row.ID], w.history.Cases = opened, append(w.history.Cases, opened)
			w.tally.add("cases", opened.Kind)
			w.notice(row)
		}
		if row.Closed != nil {
			w.cases[row.ID].Closed = w.Elapsed()
		}
	}
	for _, event := range c.Events {
		switch data := event.Data.(type) {
		case *intent.View:
			w.told(data)
		case *intent.PlanView:
			w.toldOfPlan(data)
		case *intent.ToolStatus:
			w.history.Stops = w.span(w.history.Stops, data.Tool, data.Paused)
		}
	}
	for _, end := range c.Pruned {
		if it := w.intents[end.ID]; it != nil {
			w.took(it, check.Request{Kind: "prune"})
		}
		if w.chance(50) {
			w.inStorm(w.between(0, time.Second), func() { w.sendAgain(end.ID) })
		}
	}
}

func (w *world) observeIntent(s *setup, row *record.Intent, notes []record.Note) {
	it := w.intents[row.ID]
	if it == nil {
		it = w.derive(row.ID)
		w.expect(it)
	}
	if len(it.Said) == 0 {
		it.Relayed = s.Tool(row.Tool) == nil
		it.Ref = argsOf(intent.Call{Args: row.Args}).Ref
		w.tally.add("origins", it.Origin)
	} else if it.Said[len(it.Said)-1].State == string(row.State) {
		return
	}
	it.Said = append(it.Said, check.Said{At: w.Elapsed(), State: string(row.State), Code: string(row.Code()), SameAs: row.SameAs,
		Reference: recordIn(row.Result), Evidence: slices.ContainsFunc(notes, func(n record.Note) bool { return n.Source != "" })})
	if row.State == intent.Pending && w.stormy && w.chance(50) {
		w.provider.Unlist(row.ID) // settles_within says nothing of work that Semel knows to be queued
	}
	if w.stormy {
		w.react(it, row.State)
	}
}

// closeBooks copies the provider's records.
func (w *world) closeBooks() {
	for _, it := range w.history.Intents {
		for _, r := range w.provider.Books(it.ID) {
			it.Records = append(it.Records, check.Record{ID: r.ID, Attempt: r.Attempt - 1, Taken: r.Taken, Done: r.Done, Whole: r.Whole, Delivered: r.Delivered, Fails: r.Fails, Queued: r.Queued})
		}
		if len(it.Said) > 0 {
			w.tally.add("intents", it.Said[len(it.Said)-1].State)
		}
		if slices.ContainsFunc(it.Said, func(s check.Said) bool { return s.Code == string(intent.CodeOverBudget) }) {
			w.tally.add("failures", "over_budget")
		}
	}
	for _, p := range w.history.Plans {
		if len(p.Said) > 0 {
			w.tally.add("plans", p.Said[len(p.Said)-1].State)
		}
	}
}
