package seeded

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/semelhq/semel/internal/evidence/sim/check"
	"github.com/semelhq/semel/internal/evidence/sim/provider"
)

const (
	// tasksEach is how many intents each seed of the table has.
	tasksEach = 10
	// tableSettles is the bounded lookup's settles_within, and the longest lag of either lookup.
	tableSettles = 2 * time.Minute
	// tableFor is how long each way has to finish. It outlasts the latest commit, and the lookup after that.
	tableFor = 3 * time.Hour
)

type contract struct {
	name string
	tool check.Tool
}

var contracts = []contract{
	{"key", check.Tool{Retention: 24 * time.Hour}},
	{"bounded lookup", check.Tool{Lookup: true, Settles: tableSettles}},
	{"unbounded lookup", check.Tool{Lookup: true}},
	{"webhook", check.Tool{Webhook: check.ByBoth}},
	{"none", check.Tool{}},
}

// A trial is one mode, one contract and one seed. Semel and the baselines each meet the same one.
type trial struct {
	mode provider.Mode
	tool *check.Tool
	// lasts is how long an outage, a rate limit or a passing 503 goes on.
	lasts time.Duration
	// faults has what each task's first request meets.
	faults [tasksEach]provider.Fault
}

func newTrial(mode provider.Mode, t check.Tool, seed uint64) *trial {
	// These are Semel's defaults.
	t.Name, t.Effect, t.Timeout, t.Attempts = toolNames[0], check.Write, 30*time.Second, 4
	t.Owner = ownerNames[0]
	t.Backoff, t.MaxBackoff, t.EscalateAfter = 500*time.Millisecond, time.Minute, time.Minute
	d, tr := dice{rand.New(rand.NewPCG(seed, 1))}, &trial{mode: mode, tool: &t}
	switch mode {
	case provider.Unavailable:
		tr.lasts = d.between(100*time.Millisecond, time.Second)
	case provider.Outage, provider.RateLimit:
		tr.lasts = d.between(time.Second, time.Minute)
	default:
	}
	for i := range tr.faults {
		f := provider.Fault{Mode: mode, Delay: time.Minute, Lag: pick(d, 0, 0, 0, d.between(0, tableSettles))}
		if mode == provider.LateTail {
			f.Delay = d.tail(5*time.Second, time.Hour)
		}
		tr.faults[i] = f
	}
	return tr
}

func (tr *trial) fault(task, attempt int, now time.Duration) provider.Fault {
	f := tr.faults[task]
	if tr.lasts > 0 {
		f.Delay = tr.lasts - now
	}
	if tr.lasts > 0 && now >= tr.lasts || tr.lasts == 0 && attempt > 1 {
		f.Mode = 0
	}
	return f
}

func (tr *trial) dark(now time.Duration) bool { return now < tr.lasts }

// breaksAssumption reports whether the promise leaves this trial out.
func (tr *trial) breaksAssumption() bool {
	return tr.mode == provider.DuplicateDelivery && tr.tool.Retention == 0
}

// A score is how one way of calling did.
type score struct {
	tasks, duplicates int
	// took has, for each task that was finished, how long it was until the caller knew.
	took []time.Duration
}

// add counts a task by the provider's books. knew is when its caller took it to be done.
func (s *score) add(books []*provider.Record, knew time.Duration) {
	s.tasks++
	s.duplicates += max(len(books)-1, 0)
	if knew != check.Never && slices.ContainsFunc(books, func(r *provider.Record) bool { return r.Whole <= knew }) {
		s.took = append(s.took, knew)
	}
}

func (s *score) String() string {
	median := "–"
	slices.Sort(s.took)
	if len(s.took) > 0 {
		median = fmt.Sprintf("%.1f s", s.took[len(s.took)/2].Seconds())
	}
	return fmt.Sprintf("%d / %d%% / %s", s.duplicates, 100*len(s.took)/s.tasks, median)
}

func (tr *trial) world(seed uint64) *world {
	w := newWorld(seed)
	w.tools, w.config.tools = []*check.Tool{tr.tool}, []*check.Tool{tr.tool}
	for _, name := range []string{"executor 1", "executor 2"} {
		w.fleet = append(w.fleet, &executor{name: name, tools: toolNames, slots: tasksEach})
	}
	w.fault = func(r *request) provider.Fault { return tr.fault(r.seen.Args.Order, r.call.Attempt, w.Elapsed()) }
	w.dark = func(string) bool { return tr.dark(w.Elapsed()) }
	return w
}

// run scores Semel with no person's help. Operators come only afterwards, for the checker.
func (tr *trial) run(w *world, s *score) {
	w.startFleet()
	for task := range tasksEach {
		id := w.newID("i")
		w.submit(&check.Intent{ID: id, Action: id, Origin: check.First, Agent: agentNames[0], Tool: tr.tool, Args: check.Args{Order: task}, Expires: check.Never})
	}
	w.run(tableFor)
	for _, it := range w.history.Intents {
		knew := check.Never
		if last := it.Said[len(it.Said)-1]; last.State == "succeeded" {
			knew = last.At
		}
		s.add(w.provider.Books(it.ID), knew)
	}
	w.calm()
	w.run(tableFor)
	w.drain()
}

// Table is the Markdown table of fault mode by contract, over this many seeds.
// The error is a violation in a trial that keeps the promise's assumptions.
func Table(from uint64, seeds int) (string, error) {
	var table strings.Builder
	fmt.Fprintf(&table, "Each cell is: duplicates / work finished without a person / median time until the caller knew, of %d intents that all meet the fault.\n\n", seeds*tasksEach)
	table.WriteString("| Fault | Contract | Semel | Plain retry | Check, then retry |\n|---|---|---|---|---|\n")
	for mode := provider.TimeoutBefore; mode <= provider.RenamedField; mode++ {
		for _, c := range contracts {
			var semel, retry, checked score
			var mark string
			for i := range uint64(seeds) {
				tr := newTrial(mode, c.tool, from+i)
				w := tr.world(from + i)
				tr.run(w, &semel)
				if violation := w.judge().Violation; tr.breaksAssumption() {
					mark = " †"
				} else if violation != nil {
					return "", fmt.Errorf("%s, %s, seed %d: %w", mode, c.name, from+i, violation)
				}
				tr.baseline(from+i, false, &retry)
				tr.baseline(from+i, c.tool.Lookup, &checked)
			}
			fmt.Fprintf(&table, "| %s | %s%s | %s | %s | %s |\n", mode, c.name, mark, &semel, &retry, &checked)
		}
	}
	table.WriteString("\n† Outside the promise, which assumes that nothing resends requests to a keyless provider. No caller can see or prevent these.\n")
	return table.String(), nil
}
