package rules_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/access"
	"github.com/semelhq/semel/internal/core/catalog"
	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/internal/core/rules"
	"github.com/semelhq/semel/internal/evidence/sim"
	"github.com/semelhq/semel/tool"
)

// toolbox has one tool of each contract. No request arrives later than a settle time allows.
var toolbox = map[string]string{
	"plain":   "attempts=2 review=10m",
	"keyed":   "key=100s review=5m undo=plain attempts=3",
	"asked":   "+lookup settles=10s review=5m undo=keyed same_effect=order",
	"both":    "key=100s +lookup settles=10s review=5m undo=asked approve_over=500 valid_for=30s",
	"unbound": "+lookup review=5m undo=both +approve_repeats",
	"put":     "effect=idempotent review=5m undo=keyed attempts=2",
	"get":     "effect=read review=5m attempts=2",
}

var toolNames = slices.Sorted(maps.Keys(toolbox))

var fates = []string{
	"ok", "ok", "ok", "ok", "ok", "ok", "lose_reply", "lose_request", "late=3s", "late=9s", "late=9s,fails", "late=9s,crash",
	"unsent", "429", "429,retry_after=95s", "400", "401", "500", "fails", "fails,lose_reply",
	"works=20s", "works=20s,fails", "works=20s,lose_reply", "works=20s,fails,freeze=40s",
	"crash", "lose_request,crash", "freeze=2s", "freeze=8s", "freeze=40s", "429,freeze=8s", "400,freeze=40s", "fails,freeze=8s",
}

// TestPromise draws work, faults and requests, and holds all that Semel says
// against the provider's records. Then the faults stop, and everything must end.
func TestPromise(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		r := newTrial(t)
		t.Repeat(map[string]func(*rapid.T){
			"submit": r.submit, "plan": r.plan, "wait": r.wait, "wait more": r.wait, "request": r.request,
			"resume": r.resume, "decide": r.decide, "decide more": r.decide, "redeploy": r.redeploy,
			"": r.check,
		})
		r.calm = true
		r.Executors = r.fleet
		r.Run(15 * time.Minute) // This outlasts every review, so pending work has its case.
		r.check(t)
		r.checkNothingForgotten()
		r.drain()
		r.check(t)
	})
}

// A trial is a fleet of three executors: one with no tools, and two that share them out.
type trial struct {
	*sim.World
	t     *rapid.T
	fleet []*catalog.Current
	calm  bool
	ids   int
	// ended is the plans' final states, and undoneAlone the intents whose undo was asked for by id.
	ended       map[string]intent.PlanState
	undoneAlone map[string]bool
}

func newTrial(t *rapid.T) *trial {
	r := &trial{World: sim.New(rapid.Uint64().Draw(t, "seed")), t: t, ended: map[string]intent.PlanState{}, undoneAlone: map[string]bool{}}
	tools := []map[string]*tool.Tool{{}, {}, {}}
	for _, name := range toolNames {
		tools[rapid.IntRange(1, 2).Draw(t, name)][name] = declare(r.Provider, parseWords(t, "tool "+name+" "+toolbox[name]))
	}
	for _, own := range tools {
		r.fleet = append(r.fleet, catalog.NewCurrent(catalog.New(catalog.Spec{Namespace: "semel", Tools: own})))
	}
	r.Executors, r.OnCommit = r.fleet, r.checkCommit
	r.Fate = func(job *rules.Job) sim.Fate {
		if r.calm {
			return sim.Fate{}
		}
		return parseFate(t, pick(t, fmt.Sprintf("fate of %s (lookup %t)", job.Call.ID, job.Request == nil), fates))[0]
	}
	return r
}

// pick draws evenly, since rapid's own bias would seldom reach the end of a list.
func pick[T any](t *rapid.T, label string, from []T) T {
	if len(from) == 0 {
		t.Skip("nothing to pick")
	}
	return from[rapid.Uint32().Draw(t, label)*2654435761>>8%uint32(len(from))]
}

func (r *trial) do(t *rapid.T, cmds ...rules.Command) {
	r.doInSlot(t, "", cmds...)
}

func (r *trial) doInSlot(t *rapid.T, slot string, cmds ...rules.Command) {
	t.Logf("%s: %T%+[2]v", r.Now().Sub(sim.Epoch), cmds[0])
	var inputs []rules.Input
	for _, command := range cmds {
		inputs = append(inputs, rules.Input{Command: command, Slot: slot})
	}
	r.Do(pick(t, "executor", r.Executors), inputs...)
}

func (r *trial) newID(prefix string) string {
	r.ids++
	return fmt.Sprint(prefix, r.ids)
}

// drawArgs draws from few values, so that twins are common.
func drawArgs(t *rapid.T) json.RawMessage {
	return json.RawMessage(fmt.Sprintf(`{"order":%d,"amount":%d}`, rapid.IntRange(1, 3).Draw(t, "order"), pick(t, "amount", []int{1, 1, 900})))
}

func (r *trial) admit(t *rapid.T, message any) {
	admit := newAdmit(t, "bot", message)
	r.doInSlot(t, pick(t, "slot", []string{admit.FirstTool(), ""}), rules.Ask(admit), rules.Ask(admit))
}

func (r *trial) submit(t *rapid.T) {
	in := intent.Intent{ID: r.newID("i"), Tool: pick(t, "tool", toolNames), Args: drawArgs(t), Run: pick(t, "run", []string{"", "r"})}
	switch earlier := r.Store.Intents(); pick(t, "kind", []string{"", "", "repeat", "expires", "later"}) {
	case "repeat":
		like := pick(t, "like", earlier)
		in.Tool, in.Args, in.Run, in.RepeatOf = like.Tool, like.Args.Raw(), like.Run, pick(t, "repeat_of", []string{like.ID, ""})
	case "expires":
		in.ExpiresAt = r.Now().Add(15 * time.Second)
	case "later":
		in.NotBefore = r.Now().Add(15 * time.Second)
	}
	r.admit(t, in)
}

func (r *trial) plan(t *rapid.T) {
	plan := intent.Plan{ID: r.newID("p"), Run: pick(t, "run", []string{"", "r"}), OnFailure: pick(t, "on_failure", []intent.OnFailure{intent.Complete, intent.Undo})}
	for i := range rapid.IntRange(1, 4).Draw(t, "steps") {
		step := intent.Step{Name: fmt.Sprint("s", i), Tool: pick(t, "tool", toolNames), Args: drawArgs(t)}
		if from := pick(t, "from", []string{"", "", "", "s0.id", "s0.nothing"}); i > 0 && from != "" {
			step.From = map[string]string{"ref": from}
		}
		plan.Steps = append(plan.Steps, step)
	}
	r.admit(t, plan)
}

func (r *trial) wait(t *rapid.T) {
	r.Run(pick(t, "time", []time.Duration{0, 10 * time.Millisecond, time.Second, 8 * time.Second, 30 * time.Second, 2 * time.Minute}))
}

// redeploy stops an executor, sometimes for long enough that its tools are abandoned, or starts them all.
func (r *trial) redeploy(t *rapid.T) {
	r.Executors = pick(t, "fleet", [][]*catalog.Current{r.fleet, r.fleet, r.fleet, r.fleet[:2]})
	if len(r.Executors) < len(r.fleet) && rapid.Bool().Draw(t, "for long") {
		r.Run(record.AbandonedAfter + time.Minute)
	}
}

var (
	bot   = access.Actor{Name: "bot"}
	owner = access.Actor{Name: "owner", Operator: true, Roles: []string{access.AnyRole}}
)

func (r *trial) request(t *rapid.T) {
	all := r.Store.Intents()
	in := func(state intent.State) string {
		fitting := slices.DeleteFunc(slices.Clone(all), func(it *record.Intent) bool { return it.State != state })
		if len(fitting) == 0 {
			fitting = all
		}
		return pick(t, "intent", fitting).ID
	}
	switch kind := pick(t, "request", []intent.Action{"cancel", "undo", "undo plan", "undo plan", intent.Replay, intent.Discard, intent.Recover}); kind {
	case "cancel":
		r.do(t, rules.Ask(rules.Cancel{ID: pick(t, "intent", all).ID, Actor: bot}))
	case "undo":
		id := in(intent.Succeeded)
		if p := r.Store.Plan(intent.Root(id)); p == nil || p.State.Final() {
			r.undoneAlone[id] = true
		}
		r.do(t, rules.Ask(rules.UndoIntent{ID: id, Actor: bot}))
	case "undo plan":
		r.do(t, rules.Ask(rules.UndoPlan{ID: pick(t, "plan", r.Store.Plans()).ID, Actor: bot}))
	case intent.Recover:
		r.do(t, rules.Ask(rules.Revisit{Action: kind, ID: in(intent.Unknown), Actor: owner, Note: "drawn"}))
	default:
		r.do(t, rules.Ask(rules.Revisit{Action: kind, ID: in(intent.Dead), Actor: owner, Note: "drawn", NewKey: rapid.Bool().Draw(t, "new_key")}))
	}
}

func (r *trial) resume(t *rapid.T) {
	steps := slices.DeleteFunc(r.Store.Intents(), func(it *record.Intent) bool { return intent.Root(it.ID) == it.ID || it.State == intent.Succeeded })
	id := pick(t, "step", steps).ID
	resume := rules.Ask(rules.Resume{PlanID: intent.Root(id), Actor: bot, Resume: intent.Resume{Replaces: id, Args: drawArgs(t), Tool: pick(t, "tool", toolNames)}})
	r.do(t, resume, resume)
}

func (r *trial) openCases() []*record.Case {
	return slices.DeleteFunc(r.Store.Cases(), func(c *record.Case) bool { return c.Closed != nil || len(c.Choices) == 0 })
}

func (r *trial) decide(t *rapid.T) {
	c := pick(t, "case", r.openCases())
	d, can := r.truth(c, pick(t, "choice", c.Choices))
	if !can {
		t.Skip("nobody could know yet")
	}
	if d.Decision == intent.NotHappened && rapid.Bool().Draw(t, "retry") {
		d.Retry, d.NewKey = true, rapid.Bool().Draw(t, "new_key")
	}
	decide := rules.Ask(rules.Decide{CaseID: c.ID, Actor: owner, Decision: d})
	r.do(t, decide, decide)
}

// truth is the decision of an operator who has looked at the provider, and says nothing false.
func (r *trial) truth(c *record.Case, preferred intent.Choice) (d intent.Decision, can bool) {
	d = intent.Decision{Decision: preferred, Note: "checked"}
	switch {
	case c.Kind != intent.CaseUnknownOutcome:
	case r.Provider.Effects(c.Subject) > 0:
		d.Decision, d.Result = intent.Happened, json.RawMessage(`{"id":"seen"}`)
	case r.Provider.Busy(c.Subject):
		return d, false
	default:
		d.Decision = intent.NotHappened
	}
	return d, true
}

// drain decides every case and replays every dead intent, until all has ended.
func (r *trial) drain() {
	for range 40 {
		for _, it := range r.Store.Intents() {
			if it.State == intent.Dead {
				r.Do(r.fleet[0], rules.Input{Command: rules.Ask(rules.Revisit{Action: intent.Replay, ID: it.ID, Actor: owner, Note: "calm", Force: true})})
			}
		}
		for _, c := range r.openCases() {
			if d, can := r.truth(c, c.Choices[0]); can {
				r.Do(r.fleet[0], rules.Input{Command: rules.Ask(rules.Decide{CaseID: c.ID, Actor: owner, Decision: d})})
			}
		}
		r.Run(2 * time.Minute)
		if r.unfinished() == nil {
			return
		}
	}
	r.t.Fatalf("%v never end (%v)", r.unfinished(), r.Err)
}
