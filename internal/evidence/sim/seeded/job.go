package seeded

import (
	"context"
	"time"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/internal/core/rules"
	"github.com/semelhq/semel/internal/evidence/sim"
	"github.com/semelhq/semel/internal/evidence/sim/check"
	"github.com/semelhq/semel/tool"
)

const (
	// latency is how long a reply takes to come back.
	latency = 20 * time.Millisecond
	// longFreeze bounds the freezes that no assumption does.
	longFreeze = time.Minute
)

// A job is an attempt or a lookup in an executor's hands.
type job struct {
	*rules.Job
	on    *executor
	setup *setup
	life  int
	seen  *check.Call
}

func (j *job) alive() bool { return j.on.life == j.life }

func (w *world) newJob(e *executor, s *setup, out *rules.Outcome) *job {
	id, t := out.Job.Call.ID, out.Job.Tool.Driver.(driver).tool
	it := w.intents[id]
	seen := &check.Call{Tool: t, Permitted: it.Agent != agentNames[1] || t.Name != s.barred,
		Began: w.Elapsed(), Deadline: out.Job.Deadline.Sub(sim.Epoch), Ended: check.Never, Reported: check.Never}
	j := &job{out.Job, e, s, e.life, seen}
	r, isAttempt := out.Job.Request.(*request)
	if !isAttempt {
		it.Lookups = append(it.Lookups, seen)
		w.tally.add("calls", "lookup")
		return j
	}
	r.seen, seen.Key, seen.Args = seen, r.call.Key, argsOf(r.call)
	for _, note := range notesOn(out, id) {
		if note.Warrant != "" {
			seen.Warrant, seen.Explained = string(note.Warrant), note.Text != ""
		}
	}
	it.Attempts, w.unsent[id] = append(it.Attempts, seen), append(w.unsent[id], j)
	w.tally.add("calls", seen.Warrant)
	return j
}

// then goes on with a job later, unless its executor has crashed by then.
func (w *world) then(j *job, d time.Duration, do func()) {
	w.After(d, func() {
		if j.alive() {
			do()
		}
	})
}

// mayFreeze is the longest freeze that the design allows between the last look at the deadline and the write.
func mayFreeze(t *check.Tool) time.Duration {
	most := longFreeze
	if t.Settles > 0 {
		most = t.Settles
	}
	if t.Retention > 0 {
		most = min(most, leastRetention/10) // an edit may shorten it
	}
	return most
}

func (w *world) freezes() bool { return w.stormy && w.chance(w.climate.freezes) }

// perform makes a job's call, once its executor knows that its commit stands.
func (w *world) perform(j *job) {
	switch {
	case j.Request == nil:
		w.then(j, latency/2, func() { w.lookUp(j) })
	case w.freezes():
		// It dawdles until about its deadline, looks at the clock, and freezes.
		w.tally.add("faults", "freeze before sending")
		dawdle := w.upTo(max(j.seen.Deadline-w.Elapsed(), 0)) + pick(w.dice, -latency, -latency, -latency, latency)
		w.then(j, max(dawdle, 0), func() { w.attempt(j, w.upTo(mayFreeze(j.seen.Tool))) })
	default:
		w.attempt(j, 0)
	}
}

func (w *world) attempt(j *job, freeze time.Duration) {
	if w.Elapsed() >= j.seen.Deadline {
		j.seen.Unsent = true
		w.sent(j)
		w.replied(j, tool.Reply{Verdict: classifier.Transient, NotSent: true}, false)
		return
	}
	w.then(j, freeze, func() {
		reply := j.Request.Send(context.Background())
		w.sent(j)
		if w.stormy && w.climate.outageDue {
			w.beginOutage()
		}
		wait := latency
		if reply.Status == 0 && !reply.NotSent {
			wait = max(j.seen.Deadline-w.Elapsed(), 0)
		}
		w.then(j, wait, func() { w.replied(j, reply, freeze > 0) })
	})
}

func (w *world) replied(j *job, reply tool.Reply, froze bool) {
	w.report(j, froze, rules.Reply{Job: j.Job, Reply: reply})
}

func (w *world) lookUp(j *job) {
	answer := j.Tool.Driver.Lookup(context.Background(), j.Call)
	j.seen.Empty = answer.Finding == classifier.Absent || answer.Finding == classifier.FailedForGood
	w.report(j, false, rules.LookedUp{Job: j.Job, Answer: answer})
}

// report commits what came of a job. An executor that froze once is likely to again.
func (w *world) report(j *job, froze bool, command rules.Command) {
	j.seen.Ended = w.Elapsed()
	var freeze time.Duration
	switch {
	case w.stormy && w.IntN(1000) < w.climate.crashes:
		w.crash(j.on)
	case froze && w.chance(50) || w.freezes():
		freeze = w.between(0, pick(w.dice, longFreeze/4, longFreeze))
		w.tally.add("faults", "freeze before reporting")
		w.say(j.Call.ID, "%s freezes for %s before it reports", j.on.name, freeze.Round(time.Millisecond))
	}
	w.then(j, freeze, func() {
		j.on.busy--
		w.commit(j.on, j.setup, []errand{{about: j.Call.ID, tool: j.NextTool, command: command,
			landed: func(*rules.Outcome) { j.seen.Reported = w.Elapsed() }}})
	})
}
