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
	OnCommit func(*rules.Changes)
	// Err is the first fault of the rules. Once it is set, nothing more happens.
	Err error

	random *rand.Rand
}

// New returns a world with no executors, in which every request succeeds.
func New(seed uint64) *World {
	w := &World{Store: NewStore(), random: rand.New(rand.NewPCG(seed, 0)), Fate: func(*rules.Job) Fate { return Fate{} }}
	w.Provider = &Provider{clock: &w.Clock, inFlight: map[string]int{}}
	return w
}

// Do has an executor commit commands as one batch, and start the jobs that they
// begin. The batch has one instant, so the rules cannot count on time to order it.
func (w *World) Do(on *catalog.Current, cmds ...rules.Command) []rules.Outcome {
	w.offer()
	return w.do(on, cmds...)
}

func (w *World) do(on *catalog.Current, cmds ...rules.Command) []rules.Outcome {
	if w.Err != nil {
		return make([]rules.Outcome, len(cmds))
	}
	outcomes, err := w.Store.Do(on.Load(), w.Now, w.random.Uint64, func(_ int, out *rules.Outcome) {
		c := &out.Changes
		if w.OnCommit != nil {
			w.OnCommit(c)
		}
		if c.Job != nil {
			w.start(on, c.Job)
		}
	}, cmds...)
	w.Err = cmp.Or(w.Err, err)
	return outcomes
}

// offer renews the registrations of the running executors' tools.
func (w *World) offer() {
	for _, cfg := range w.Executors {
		if len(cfg.Load().ToolNames()) > 0 {
			w.do(cfg, rules.Offer{})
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
		report = rules.Reply{Job: job, Reply: job.Request.Send(context.Background()), Slot: job.NextTool}
	case fate.Status != 0:
		report = rules.LookedUp{Job: job, Answer: tool.Answer{Finding: classifier.Inconclusive, Status: fate.Status}, Slot: job.NextTool}
	default:
		report = rules.LookedUp{Job: job, Answer: job.Tool.Driver.Lookup(context.Background(), job.Call), Slot: job.NextTool}
	}
	if !fate.Crash {
		w.After(latency+fate.Freeze, func() { w.do(on, report) })
	}
}

// View is what Semel says about an intent that exists.
func (w *World) View(id string) *intent.View {
	it := w.Store.Intent(id)
	return rules.View(it, w.Store.Intent(it.SameAs))
}

// PlanView is what Semel says about a plan that exists.
func (w *World) PlanView(id string) *intent.PlanView {
	return rules.PlanView(w.Store.Plan(id), w.Store.Intent)
}
