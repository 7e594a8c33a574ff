package executor

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/catalog"
	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/internal/core/rules"
	"github.com/semelhq/semel/internal/core/schedule"
	"github.com/semelhq/semel/internal/memory"
	"github.com/semelhq/semel/internal/store/ledger"
	"github.com/semelhq/semel/tool"
)

// A worker is to the rules what another executor is. Its commands are stepped under a catalog that has
// its tools, and its request is their slot. So no executor holds anything while a worker runs a job.

// freshFor is how long a request shows that its worker is there to take a job.
const freshFor = time.Second

// A Declaration is the tools of a worker or a guard. All that declare the same ones share it.
type Declaration struct {
	catalog *catalog.Catalog
	tools   []string
	byGuard bool

	// turn is held by the one request that looks for due work, and guards skipUntil and turns.
	turn      chan struct{}
	skipUntil map[string]time.Time
	turns     schedule.Turns

	mu        sync.Mutex
	offeredAt time.Time
}

// NewDeclaration adds a worker's or a guard's tools to an executor's catalog.
func NewDeclaration(base *catalog.Catalog, tools map[string]*tool.Tool, byGuard bool) *Declaration {
	return &Declaration{catalog: base.WithDeclared(tools), tools: slices.Sorted(maps.Keys(tools)), byGuard: byGuard,
		turn: make(chan struct{}, 1), skipUntil: map[string]time.Time{}}
}

// Has reports whether a tool is among those declared.
func (d *Declaration) Has(name string) bool { return slices.Contains(d.tools, name) }

// Offer registers the declared tools, unless that was done lately.
func (e *Executor) Offer(ctx context.Context, d *Declaration) error {
	d.mu.Lock()
	isRecent := time.Since(d.offeredAt) < choresEvery
	d.mu.Unlock()
	if isRecent {
		return nil
	}
	differing, _, err := doAs(ctx, e, d, "", rules.Offer{ByGuard: d.byGuard})
	if err != nil {
		return err
	}
	for _, name := range d.tools {
		e.observer.compared(name, differing[name])
		if d.catalog.Tool(name).Policy.OrderBy != nil {
			e.orderedByWorkers.Store(name, true)
			e.someWorkerHasOrder.Store(true)
		}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.offeredAt = time.Now()
	return nil
}

// A Handover is a job whose commit is confirmed, and which must go to one worker or none.
type Handover struct {
	*rules.Job
	// By is its deadline on this executor's clock.
	By time.Time
}

// queueAs queues a command under a declaration, with a slot for a tool if one is named.
func (e *Executor) queueAs(ctx context.Context, d *Declaration, slot string, command rules.Command) <-chan ledger.Result {
	defer memory.From(ctx).Release(memory.Decoding)
	results := make(chan ledger.Result, 1)
	e.ledger.Submit(ctx, rules.Input{Command: command, Slot: slot, Catalog: d.catalog}, func(result ledger.Result) { results <- result })
	return results
}

// handOver gives the job that a commit has begun, or nil. If its worker has gone meanwhile, or too little time is left, it records that the attempt was never sent.
func (e *Executor) handOver(ctx context.Context, result ledger.Result) *Handover {
	if result.Job == nil {
		return nil
	}
	if ctx.Err() != nil {
		e.giveBack(result.Job, "its worker left before it was handed over")
		return nil
	}
	deadline := result.Clock.Local(result.Job.Deadline)
	if isTooLate(result.Job, deadline) {
		e.queue(context.Background(), rules.Reply{Job: result.Job, Reply: tooLate, OwnTrouble: true}, nil) // If this fails, the attempt is only in doubt.
		return nil
	}
	return &Handover{result.Job, withinTimeout(result.Job, deadline)}
}

func (e *Executor) giveBack(job *rules.Job, why string) {
	if job.Request != nil { // A lookup that is not answered is made again.
		unsent := tool.Reply{Verdict: classifier.Transient, NotSent: true, Detail: why}
		e.queue(context.Background(), rules.Reply{Job: job, Reply: unsent}, nil) // If this fails, the attempt is only in doubt.
	}
}

// doAs is [Do] under a declaration. It waits out a commit that is under way, so that no job is orphaned.
func doAs[A any](ctx context.Context, e *Executor, d *Declaration, slot string, request rules.Request[A]) (answer A, job *Handover, err error) {
	defer e.asking.Add(-1)
	if e.asking.Add(1) > maxAsking {
		return answer, nil, ErrUnavailable
	}
	bounded, cancel := context.WithTimeout(ctx, answerWithin)
	defer cancel()
	asked := rules.Ask(request)
	var results <-chan ledger.Result
	queue := func() { results = e.queueAs(bounded, d, slot, asked) }
	if admit, isAdmit := any(request).(*rules.Admit); !isAdmit {
		queue()
	} else if err := e.checks.run(bounded, admit.Agent(), queue); err != nil {
		return answer, nil, asUnavailable(ctx, err)
	}
	result := <-results
	if result.Err != nil {
		return answer, nil, asUnavailable(ctx, result.Err)
	}
	return asked.Answer, e.handOver(ctx, result), nil
}

// Guard records an agent's intent, or finds it on record, and begins the job that it has due, if any.
func (e *Executor) Guard(ctx context.Context, d *Declaration, agent string, s intent.Submission) (guarded rules.Guarded, job *Handover, err error) {
	admit := rules.NewAdmit(agent, s)
	span := e.observer.admitting(ctx, admit, agent, s)
	admission, job, err := doAs(ctx, e, d, s.Intent.Tool, admit)
	endAdmissionSpan(span, admission)
	switch {
	case err != nil:
		return guarded, nil, err
	case admission.Conflict != nil:
		return guarded, nil, admission.Conflict
	case job != nil || admission.Intent.Next != intent.Wait:
		guarded = rules.Guarded{View: admission.Intent, AtRest: job == nil}
	default:
		guarded, job, err = doAs(ctx, e, d, s.Intent.Tool, rules.Guard{ID: s.ID()})
	}
	if job != nil && job.Call.Agent != agent { // The step may have moved the plan of another agent's duplicate.
		e.giveBack(job.Job, "it was begun for another agent's guard")
		job = nil
	}
	return guarded, job, err
}

// Pull begins up to most jobs for a worker. It waits for some until waiting ends. If they come due when the request is no longer fresh, it begins none.
func (e *Executor) Pull(ctx, waiting context.Context, d *Declaration, most int) ([]*Handover, error) {
	arrived := time.Now()
	if !d.takeTurn(waiting) {
		return nil, nil
	}
	defer func() { <-d.turn }()
	for {
		woken := e.workersWork.next()
		plan, next, err := e.planFor(ctx, d, most)
		switch {
		case err != nil:
			return nil, err
		case len(plan) > 0 && time.Since(arrived) > freshFor:
			return nil, nil
		case len(plan) > 0:
			if jobs, err := e.beginJobs(ctx, d, plan); len(jobs) > 0 || err != nil {
				return jobs, err
			}
			pause(ctx, maxPause) // They needed no job, or another executor came first.
			continue
		}
		select {
		case <-woken:
		case <-time.After(next):
		case <-waiting.Done():
			return nil, nil
		}
	}
}

func (d *Declaration) takeTurn(waiting context.Context) bool {
	select {
	case d.turn <- struct{}{}:
		return true
	default:
	}
	select {
	case d.turn <- struct{}{}:
		return true
	case <-waiting.Done():
		return false
	}
}

// planFor chooses the ticks for a worker's tools, which may give it a job, and says how soon to look again.
func (e *Executor) planFor(ctx context.Context, d *Declaration, most int) (ticks []schedule.Task, next time.Duration, err error) {
	maps.DeleteFunc(d.skipUntil, func(_ string, until time.Time) bool { return time.Now().After(until) })
	query := ledger.DueQuery{Within: pollEvery, Except: slices.Collect(maps.Keys(d.skipUntil))}
	for _, name := range d.tools {
		query.Tools = append(query.Tools, dueTool(d.catalog, &d.turns, name, most))
	}
	due, err := e.ledger.Due(ctx, query)
	if err != nil {
		return nil, 0, err
	}
	plan := schedule.Make(due, schedule.Executor{
		Catalog: d.catalog,
		Turns:   &d.turns,
		TakeSlot: func(string) bool {
			most--
			return most >= 0
		},
		FindProbe: func(flow *record.Flow) (id string) {
			if err == nil {
				id, err = e.ledger.Probe(ctx, flow, query.Except)
			}
			return id
		},
	})
	next = pollEvery
	if at := plan.Next(); !at.IsZero() {
		next = min(next, at.Sub(due.Now))
	}
	return slices.DeleteFunc(plan.Tasks, func(task schedule.Task) bool { return task.Tool == "" }), next, err
}

// beginJobs commits some ticks together. It fails only if it has begun no job.
func (e *Executor) beginJobs(ctx context.Context, d *Declaration, ticks []schedule.Task) (jobs []*Handover, err error) {
	bounded, cancel := context.WithTimeout(ctx, answerWithin)
	defer cancel()
	pending := make([]<-chan ledger.Result, len(ticks))
	for i, tick := range ticks {
		pending[i] = e.queueAs(bounded, d, tick.Slot, tick.Command)
	}
	results := make([]ledger.Result, len(ticks))
	for i := range pending {
		results[i] = <-pending[i]
	}
	d.turns.Record(ticks, func(i int) bool { return results[i].Job != nil })
	for i, result := range results {
		switch job := e.handOver(ctx, result); {
		case job != nil:
			jobs = append(jobs, job)
		case result.Err == nil:
		case bounded.Err() != nil || errors.Is(result.Err, ledger.ErrClosed):
			err = asUnavailable(ctx, result.Err)
		case len(d.skipUntil) < maxSkipped:
			e.config.Log.Error().Err(result.Err).Str("id", ticks[i].ID).Msg("due work failed, and will be tried again")
			d.skipUntil[ticks[i].ID] = time.Now().Add(skipFor)
		}
	}
	if len(jobs) > 0 {
		return jobs, nil
	}
	return nil, cmp.Or(err, ctx.Err())
}

// Answer queues what a worker says became of its job. The caller must call await, once.
func (e *Executor) Answer(ctx context.Context, a rules.WorkerAnswer) (await func() error) {
	a.Reply.Outcome, a.Lookup.Outcome = sanitizeResult(a.Reply.Outcome), sanitizeResult(a.Lookup.Outcome)
	recorded := Begin(ctx, e, a)
	return func() error {
		answered, err := recorded()
		switch meter := e.config.Meter; {
		case meter == nil || !answered.IsNew:
		case a.IsLookup():
			meter.LookedUp(a.Tool, a.Lookup.Finding, answered.Took)
		default:
			meter.Attempted(a.Tool, answered.Warrant, a.Reply.Verdict, answered.Took)
		}
		return err
	}
}
