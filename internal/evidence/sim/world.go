package sim

import (
	"cmp"
	"context"
	"math/rand/v2"
	"time"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/catalog"
	"github.com/semelhq/semel/internal/core/rules"
	"github.com/semelhq/semel/internal/core/schedule"
	"github.com/semelhq/semel/internal/core/view"
	"github.com/semelhq/semel/tool"
)

// latency is how long a call or lookup takes.
const latency = 10 * time.Millisecond

// A World is executors, their store and their provider, on one clock.
type World struct {
	Clock
	Store    *Store
	Provider *Provider
	// Executors are those now running. The first makes the checks that need no tool.
	Executors []*catalog.Current
	// Fate says what becomes of each attempt and lookup. For a lookup only Status, Crash and Freeze count.
	Fate func(*rules.Job) Fate
	// OnCommit, if set, hears of each command's changes.
	OnCommit func(*rules.Outcome)
	// Err is the first fault of the rules. Once it is set, nothing more happens.
	Err error

	// DatabaseAhead is how far the database's clock is ahead of true time, which the provider keeps.
	// ExecutorAhead is the same for each executor's clock. To change either is to step that clock.
	DatabaseAhead time.Duration
	ExecutorAhead map[*catalog.Current]time.Duration

	random *rand.Rand
	turns  schedule.Turns
}

// New returns a world with no executors, in which every request succeeds.
func New(seed uint64) *World {
	w := &World{Store: NewStore(), random: rand.New(rand.NewPCG(seed, 0)), Fate: func(*rules.Job) Fate { return Fate{} }}
	w.ExecutorAhead = map[*catalog.Current]time.Duration{}
	w.Provider = &Provider{clock: &w.Clock, inFlight: map[string]int{}}
	return w
}

// Now is the time by the database's clock.
func (w *World) Now() time.Time { return w.Clock.Now().Add(w.DatabaseAhead) }

// Do has an executor commit commands as one batch, and start the jobs that they
// begin. The batch has one instant, so the rules cannot count on time to order it.
func (w *World) Do(on *catalog.Current, inputs ...rules.Input) []*rules.Outcome {
	w.offer()
	return w.do(on, inputs...)
}

func (w *World) do(on *catalog.Current, inputs ...rules.Input) []*rules.Outcome {
	if w.Err != nil {
		return nil
	}
	for i := range inputs {
		inputs[i].Skew = w.DatabaseAhead - w.ExecutorAhead[on]
	}
	outcomes, err := w.Store.Do(on.Load(), w.Now, w.random.Uint64, func(_ int, out *rules.Outcome) {
		if w.OnCommit != nil {
			w.OnCommit(out)
		}
		if out.Job != nil {
			w.start(on, out.Job)
		}
	}, inputs...)
	w.Err = cmp.Or(w.Err, err)
	return outcomes
}

// offer renews the registrations of the running executors' tools.
func (w *World) offer() {
	for _, cfg := range w.Executors {
		if len(cfg.Load().ToolNames()) > 0 {
			w.do(cfg, rules.Input{Command: rules.Offer{}})
		}
	}
}

// start makes a job's call at once, and reports it as its fate allows.
func (w *World) start(on *catalog.Current, job *rules.Job) {
	fate := w.Fate(job)
	var report rules.Command
	switch {
	case job.Request != nil:
		w.Provider.fate = fate
		report = rules.Reply{Job: job, Reply: job.Request.Send(context.Background()), OwnTrouble: fate.OwnTrouble}
	case fate.Status != 0:
		report = rules.LookedUp{Job: job, Answer: tool.Answer{Finding: classifier.Inconclusive, Status: fate.Status, RetryAfter: fate.RetryAfter}}
	default:
		report = rules.LookedUp{Job: job, Answer: job.Tool.Driver.Lookup(context.Background(), job.Call)}
	}
	if !fate.Crash {
		w.After(latency+fate.Freeze, func() { w.do(on, rules.Input{Command: report, Slot: job.NextTool}) })
	}
}

// View is what Semel says about an intent that exists, or has been pruned.
func (w *World) View(id string) *intent.View {
	it := w.Store.Intent(id)
	if it == nil {
		return view.PrunedIntent(w.Store.records.Claims.Get(id))
	}
	return view.Intent(it, w.Store.Intent(it.SameAs))
}

// PlanView is what Semel says about a plan that exists.
func (w *World) PlanView(id string) *intent.PlanView {
	return view.Plan(w.Store.Plan(id), w.Store.Intent)
}
