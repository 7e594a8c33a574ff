package service

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/access"
	"github.com/semelhq/semel/internal/core/catalog"
	"github.com/semelhq/semel/internal/core/rules"
	"github.com/semelhq/semel/internal/core/tracing"
	"github.com/semelhq/semel/internal/core/wire"
	"github.com/semelhq/semel/internal/engine/executor"
	"github.com/semelhq/semel/internal/memory"
	"github.com/semelhq/semel/tool"
)

// maxDeclarations bounds those that are kept compiled. One that was dropped is compiled again.
const maxDeclarations = 128

// A Declarer compiles the tools that an actor declares in JSON. Its error is an [*access.Refusal].
type Declarer func(actor access.Actor, declarations []byte) (map[string]*tool.Tool, error)

// declarations are those that have been compiled under one catalog.
type declarations struct {
	mu     sync.Mutex
	under  *catalog.Catalog
	byHash map[[sha256.Size]byte]*executor.Declaration
}

// declare registers the tools of a request, if the actor may run them in this way.
func (s *Service) declare(ctx context.Context, actor access.Actor, text []byte, byGuard bool) (*executor.Declaration, error) {
	allowed, grant := actor.Works, "workers"
	if byGuard {
		allowed, grant = actor.Runs, "agents."+actor.Name+".runs"
	}
	base, hash := s.Catalog(), sha256.Sum256(fmt.Appendf(nil, "%t %t %q %s", byGuard, actor.Worker, actor.Name, text))
	d := s.declarations.find(base, hash)
	if d == nil {
		tools, err := s.Declare(actor, text)
		if err != nil {
			return nil, err
		}
		for name := range tools {
			if !slices.Contains(allowed, name) && !slices.Contains(allowed, "*") {
				return nil, access.Refuse(access.Forbidden, "%s may not run the tool %q; an operator can allow it under `%s` in the configuration", actor.Name, name, grant)
			}
		}
		d = s.declarations.keep(base, hash, executor.NewDeclaration(base, tools, byGuard))
	}
	return d, s.executor.Offer(ctx, d)
}

func (all *declarations) find(base *catalog.Catalog, hash [sha256.Size]byte) *executor.Declaration {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.under != base {
		return nil
	}
	return all.byHash[hash]
}

// keep returns the declaration that is kept under a hash, which is this one unless another request came first.
func (all *declarations) keep(base *catalog.Catalog, hash [sha256.Size]byte, d *executor.Declaration) *executor.Declaration {
	all.mu.Lock()
	defer all.mu.Unlock()
	if kept := all.byHash[hash]; all.under == base && kept != nil {
		return kept
	}
	if all.under != base || len(all.byHash) >= maxDeclarations {
		all.under, all.byHash = base, map[[sha256.Size]byte]*executor.Declaration{}
	}
	all.byHash[hash] = d
	return d
}

// Work gives a worker the jobs that are due for its tools.
func (s *Service) Work(ctx context.Context, actor access.Actor, request wire.WorkRequest, wait Wait) (wire.Work, error) {
	arrived := time.Now()
	if request.Most < 1 || request.Most > wire.MaxJobs {
		return wire.Work{}, access.Refuse(access.Invalid, `"most" must be from 1 to %d; give how many jobs you can start at once`, wire.MaxJobs)
	}
	d, err := s.declare(ctx, actor, request.Tools, false)
	if err != nil {
		return wire.Work{}, err
	}
	memory.From(ctx).Release(memory.Arriving, memory.Requests)
	waiting, stop := wait.context(ctx)
	defer stop()
	handovers, err := s.executor.Pull(ctx, waiting, d, request.Most)
	work := wire.Work{Jobs: []wire.Job{}}
	for _, h := range handovers {
		work.Jobs = append(work.Jobs, jobFor(actor, h, arrived))
	}
	return work, err
}

func jobFor(holder access.Actor, h *executor.Handover, arrived time.Time) wire.Job {
	traceparent, _ := tracing.Unpack(h.Trace)
	job := wire.Job{Kind: "attempt", Receipt: h.Receipt(holder), ID: h.Call.ID, Tool: h.Tool.Name, Agent: h.Call.Agent, Run: h.Call.Run,
		Args: h.Call.Args.Raw(), Key: h.Call.Key, Attempt: h.Call.Attempt, Reference: h.Call.Reference,
		Traceparent: traceparent, DeadlineMS: int(h.By.Sub(arrived).Milliseconds())}
	if h.Request == nil {
		job.Kind = "lookup"
	}
	return job
}

// Guard records an agent's intent, and gives the agent the job that it has due. With none, it waits a little for a change.
func (s *Service) Guard(ctx context.Context, actor access.Actor, tools []byte, submission intent.Submission, wait Wait) (wire.Guarded, error) {
	arrived := time.Now()
	d, err := s.declare(ctx, actor, tools, true)
	if err != nil {
		return wire.Guarded{}, err
	}
	if !d.Has(submission.Intent.Tool) {
		return wire.Guarded{}, access.Refuse(access.Invalid, `the intent's tool %q is not among "tools"; declare it there`, submission.Intent.Tool)
	}
	if err := awaitRoomToDecode(ctx, submission); err != nil {
		return wire.Guarded{}, err
	}
	w := s.watch(submission.ID(), wait)
	defer w.stop()
	guarded, handover, err := s.executor.Guard(ctx, d, actor.Name, submission)
	if err != nil {
		return wire.Guarded{}, err
	}
	if handover != nil {
		return wire.Guarded{View: guarded.View, Job: new(jobFor(actor, handover, arrived))}, nil
	}
	if !guarded.AtRest && w.watch != nil {
		// The next job goes to the next request, which shows that the guard is still there.
		wait.For = min(wait.For, w.pollGap(0), cmp.Or(guarded.DueIn, Forever))
		waiting, stop := wait.context(ctx)
		defer stop()
		select {
		case <-w.watch.C:
		case <-waiting.Done():
		}
	}
	return wire.Guarded{View: guarded.View, Resting: guarded.AtRest}, nil
}

// Answers records what became of some jobs. After an error some may be on record, and all are safe to send again.
func (s *Service) Answers(ctx context.Context, actor access.Actor, request wire.JobAnswers) (wire.TakenAnswers, error) {
	if len(request.Answers) > wire.MaxJobs {
		return wire.TakenAnswers{}, access.Refuse(access.Invalid, `"answers" has more than %d; send them in parts`, wire.MaxJobs)
	}
	items, pending := make([]wire.TakenAnswer, len(request.Answers)), make([]func() error, len(request.Answers))
	for i, given := range request.Answers {
		answer, err := readAnswer(actor, given)
		items[i].ID = answer.ID
		pending[i] = func() error { return err }
		if err == nil {
			pending[i] = s.executor.Answer(ctx, answer)
		}
	}
	var failed error
	for i, await := range pending {
		err := await()
		if refusal, refused := errors.AsType[*access.Refusal](err); refused {
			items[i].Refused = refusal.Message
		} else {
			failed = cmp.Or(failed, err)
		}
	}
	return wire.TakenAnswers{Items: items}, failed
}

var findings = map[string]classifier.Finding{
	"found": classifier.Found, "pending": classifier.StillPending, "failed": classifier.FailedForGood, "absent": classifier.Absent, "inconclusive": classifier.Inconclusive,
}

func readAnswer(holder access.Actor, given wire.JobAnswer) (rules.WorkerAnswer, error) {
	answer, err := rules.NewWorkerAnswer(holder, given.Receipt)
	if err != nil {
		return answer, err
	}
	outcome := tool.Outcome{Result: given.Result, Truncated: given.ResultTruncated, Reference: given.Reference}
	// Past the longest wait that Semel obeys, one length is as good as another.
	retryAfter := time.Duration(min(max(int64(given.RetryAfterMS), 0), 2*classifier.MaxRetryAfter.Milliseconds())) * time.Millisecond
	if answer.IsLookup() {
		finding, known := findings[given.Finding]
		if !known {
			return answer, access.Refuse(access.Invalid, `a lookup needs a "finding": found, pending, failed, absent or inconclusive`)
		}
		answer.Lookup = tool.Answer{Finding: finding, Count: given.Count, Detail: given.Detail, RetryAfter: retryAfter, Outcome: outcome}
		return answer, nil
	}
	answer.Reply = tool.Reply{NotSent: given.NotSent, Detail: given.Detail, RetryAfter: retryAfter, Outcome: outcome}
	if answer.Reply.Verdict.UnmarshalText([]byte(given.Verdict)) != nil {
		return answer, access.Refuse(access.Invalid, `an attempt needs a "verdict": succeeded, pending, transient, semantic, fatal or unknown`)
	}
	return answer, nil
}
