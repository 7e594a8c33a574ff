package record

import (
	"slices"

	"github.com/semelhq/semel/dedupe"
	"github.com/semelhq/semel/outbox"
)

// Records has one table for each kind of record. To add a kind, give it a table,
// a name and a line in merge here, a [KeyKind], and its SQL in package ledger.
type Records struct {
	Claims      Table[*Claim]
	Intents     Table[*Intent]
	Plans       Table[*Plan]
	Cases       Table[*Case]
	Tools       Table[*Registration]
	Flows       Table[*Flow]
	Agents      Table[*Agent]
	EarlyEvents Table[*EarlyEvent]
	Acts        Table[*Act]
}

func (c *Claim) name() string        { return c.ID }
func (it *Intent) name() string      { return it.ID }
func (p *Plan) name() string         { return p.ID }
func (c *Case) name() string         { return c.ID }
func (r *Registration) name() string { return r.Name }
func (a *Agent) name() string        { return a.Name }
func (f *Flow) name() string         { return f.Tool }
func (e *EarlyEvent) name() string   { return e.Key().Name + "\n" + e.Finding.String() }

func (r *Records) merge(later *Records) {
	r.Claims.Put(later.Claims.All()...)
	r.Intents.Put(later.Intents.All()...)
	r.Plans.Put(later.Plans.All()...)
	r.Cases.Put(later.Cases.All()...)
	r.Tools.Put(later.Tools.All()...)
	r.Flows.Put(later.Flows.All()...)
	r.Agents.Put(later.Agents.All()...)
	r.EarlyEvents.Put(later.EarlyEvents.All()...)
	r.Acts.Put(later.Acts.All()...)
}

// Apply leaves the records as they are once a commit has been written.
func (r *Records) Apply(c *Commit) {
	r.merge(&c.Records)
	for _, end := range c.Pruned {
		r.Intents.Delete(end.ID)
		r.Plans.Delete(end.ID)
		if claim := r.Claims.Get(end.ID); claim != nil {
			ended := *claim
			ended.FinalState, ended.Summary = end.FinalState, end.Summary
			r.Claims.Put(&ended)
		}
		for _, owned := range slices.Clone(r.Cases.All()) {
			if owned.Topic == "" && owned.Subject == end.ID {
				r.Cases.Delete(owned.ID)
			}
		}
	}
	for _, id := range c.PrunedCases {
		r.Cases.Delete(id)
	}
}

// A Commit is all that one transaction writes. Each step makes one, and a
// batch merges those of its steps. The zero value writes nothing.
type Commit struct {
	Records
	Journal []Entry
	// Marks are in order. Of two changes to one hold, the later stands.
	Marks []MarkChange
	// Spends are in order too. They outlast pruning.
	Spends []SpendChange
	// Rewritten has the ids of the intents and plans whose payloads have changed.
	Rewritten []string
	// Messages go into the outbox.
	Messages []outbox.Message
	// Pruned has the id, final state and summary of each intent and plan that goes, with its payload, journal and cases.
	Pruned []dedupe.Claim
	// PrunedCases are the cases on topics that go.
	PrunedCases []string
}

// A MarkChange says that an intent now holds a mark, or no longer does.
type MarkChange struct {
	dedupe.Holder
	Released bool
}

// Merge adds a later commit, so that writing the sum is the same as writing one and then the other.
func (c *Commit) Merge(later *Commit) {
	c.merge(&later.Records)
	c.Journal = append(c.Journal, later.Journal...)
	c.Marks = append(c.Marks, later.Marks...)
	c.Spends = append(c.Spends, later.Spends...)
	c.Rewritten = append(c.Rewritten, later.Rewritten...)
	c.Messages = append(c.Messages, later.Messages...)
	c.Pruned = append(c.Pruned, later.Pruned...)
	c.PrunedCases = append(c.PrunedCases, later.PrunedCases...)
}

// Creates reports whether an intent or plan is new in this commit. A new one always claims its id.
func (c *Commit) Creates(id string) bool { return c.Claims.Get(id) != nil }

// SizeInBytes is about how much the payloads, results and messages come to.
func (c *Commit) SizeInBytes() (size int) {
	for _, m := range c.Messages {
		size += len(m.Body)
	}
	for _, it := range c.Intents.All() {
		size += len(it.Result)
		if c.Creates(it.ID) || it.Rewritten {
			size += len(it.Raw) + len(it.Args.Raw()) + len(it.Reason)
		}
	}
	for _, e := range c.EarlyEvents.All() {
		size += len(e.Result)
	}
	for _, p := range c.Plans.All() {
		if c.Creates(p.ID) {
			size += len(p.Raw)
		}
	}
	return size
}
