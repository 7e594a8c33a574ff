//go:build unix

package chaos

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/dev/faulty"
	"github.com/semelhq/semel/internal/evidence/chaos/audit"
)

const (
	planPrefix = "plan-"
	lineLength = 5
)

var (
	contracts = []string{"key", "bounded", "unbounded", "none"}

	// providerFaults are what may befall a request. None breaks a contract.
	providerFaults = []faulty.Step{
		faulty.LoseReply, faulty.LoseRequest, faulty.HangAfter, faulty.HangBefore,
		faulty.CommitLate(lateBy), {CommitDelay: lateBy, Drop: true}, {CommitDelay: lateBy, Status: http.StatusGatewayTimeout},
		faulty.AnswerAfter(http.StatusInternalServerError, "{}"), faulty.Refuse(http.StatusServiceUnavailable),
		faulty.Refuse(http.StatusTooManyRequests),
	}
)

// A load is all that a run will send and do, drawn from its seed beforehand.
type load struct {
	audit.Records // of what was asked
	rounds        []round
	tasks         int

	random   *rand.Rand
	provider *faulty.Provider
	// sure is how many intents will be recorded, however the plans go.
	sure, serial, lined int
}

type round struct {
	tasks []task
	fault *fault
}

// A task is one thing to be done once: messages that race each other, then some that follow in turn.
type task struct{ first, then []message }

type message struct {
	id, agent string
	body      []byte
	// door is the executor to try first, if it goes by HTTP.
	door          int
	http, changed bool
}

func newLoad(o Options, provider *faulty.Provider) *load {
	l := &load{
		Records: audit.Records{Tools: tools, Asked: map[string]audit.Ask{}, Steps: map[string][]string{}, Changed: map[string]bool{}},
		random:  rand.New(rand.NewPCG(o.Seed, 0)), provider: provider,
	}
	faults := l.faults(o)
	for i, f := range faults {
		next := round{fault: f}
		for ; l.sure < o.Intents*(i+1)/len(faults); l.tasks++ {
			next.tasks = append(next.tasks, l.task(i%3 == 0))
		}
		l.rounds = append(l.rounds, next)
	}
	return l
}

func (l *load) percent(n float64) bool { return l.random.Float64()*100 < n }

func pick[T any](l *load, from []T) T { return from[l.random.IntN(len(from))] }

// name gives names of one length, so that none is the start of another.
func (l *load) name(prefix string) string {
	l.serial++
	return fmt.Sprintf("%s%08d", prefix, l.serial)
}

// task uses the tool with limits only in some rounds: its lock has the executors
// take turns, which would hide their races if it were always in use.
func (l *load) task(limited bool) task {
	if l.percent(4) {
		return l.plan()
	}
	ask := l.ask(pick(l, agentNames), pick(l, contracts))
	if limited && l.percent(20) {
		ask.Tool, ask.Args.Line = "ordered", fmt.Sprint("line-", l.lined/lineLength)
		l.lined++
	}
	l.script(&ask, 1)
	t := l.repeat(true, func() message { return l.intent(ask) })
	if l.percent(1) {
		changed := t.first[0]
		ask.Args.Amount++
		changed.changed, changed.body = true, encode(intentOf(changed.id, ask))
		l.Changed[changed.id], t.then = true, append(t.then, changed)
	}
	return t
}

// repeat has an agent send the same id again, or plan again under a new one, at once or after its answer.
func (l *load) repeat(mayReplan bool, fresh func() message) task {
	t := task{first: []message{fresh()}}
	for _, list := range []*[]message{&t.first, &t.then} {
		if l.percent(4) {
			*list = append(*list, l.route(t.first[0]))
		}
		if l.percent(4) && mayReplan {
			*list = append(*list, fresh())
		}
	}
	return t
}

func (l *load) ask(agent, tool string) audit.Ask {
	return audit.Ask{Agent: agent, Tool: tool, Args: audit.Args{Order: l.name("order-"), Amount: 1 + l.random.Int64N(1_000_000)}}
}

// script tells the provider what becomes of an order, which it refuses for good in so many cases in a hundred.
func (l *load) script(ask *audit.Ask, refusals float64) {
	var steps []faulty.Step
	for odds := 8.0; l.percent(odds); odds = 30 {
		steps = append(steps, pick(l, providerFaults))
	}
	ask.Refused = l.percent(refusals)
	switch {
	case ask.Refused:
		l.provider.Always(ask.Args.Order, faulty.Refuse(http.StatusUnprocessableEntity))
	case l.percent(0.3):
		l.provider.Always(ask.Args.Order, faulty.Refuse(http.StatusTooManyRequests))
	}
	l.provider.Script(ask.Args.Order, steps...)
}

func (l *load) intent(ask audit.Ask) message {
	id := l.name("intent-")
	l.Asked[id] = ask
	l.sure++
	return l.route(message{id: id, agent: ask.Agent, body: encode(intentOf(id, ask))})
}

func intentOf(id string, ask audit.Ask) intent.Intent {
	return intent.Intent{ID: id, Tool: ask.Tool, Args: encode(ask.Args), Run: "run-of-" + ask.Args.Order}
}

func (l *load) route(m message) message {
	m.http, m.door = l.percent(15), l.random.IntN(fleet)
	return m
}

// plan has three steps, each of which takes an argument from the one before. The last is often refused.
func (l *load) plan() task {
	agent := pick(l, agentNames)
	plan := intent.Plan{Run: l.name("run-"), OnFailure: pick(l, []intent.OnFailure{intent.Complete, intent.Undo})}
	var asks []audit.Ask
	for i, refusals := range []float64{1, 1, 25} {
		ask := l.ask(agent, pick(l, contracts))
		step := intent.Step{Name: fmt.Sprint("step", i), Tool: ask.Tool, Args: encode(ask.Args)}
		if i > 0 {
			ask.Follows, step.From = asks[i-1].Args.Order, map[string]string{"after": plan.Steps[i-1].Name + ".id"}
		}
		l.script(&ask, refusals)
		asks, plan.Steps = append(asks, ask), append(plan.Steps, step)
	}
	// What has been undone may rightly be done again, so only a plan that undoes nothing is made twice.
	return l.repeat(plan.OnFailure == intent.Complete, func() message {
		plan.ID = l.name(planPrefix)
		for i, ask := range asks {
			id := intent.StepID(plan.ID, plan.Steps[i].Name, 1)
			l.Asked[id], l.Steps[plan.ID] = ask, append(l.Steps[plan.ID], id)
			if plan.OnFailure == intent.Undo {
				undo := audit.Ask{Agent: agent, Tool: "key", Args: audit.Args{Order: ask.Args.Order + "-undo", Amount: ask.Args.Amount}}
				l.script(&undo, 0)
				l.Asked[intent.UndoID(id)] = undo
			}
		}
		l.sure++
		return l.route(message{id: plan.ID, agent: agent, body: encode(plan)})
	})
}

func encode(value any) []byte {
	text, _ := json.Marshal(value) // only strings, numbers and what this has encoded
	return text
}
