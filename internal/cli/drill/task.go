package drill

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/tool"
)

// A task is one effect that is wanted, the fault that it is to meet, and what really passed on its behalf.
type task struct {
	// value stands for {{ trial }} in its arguments.
	value string
	call  intent.Call
	fault fault
	// hidesReference keeps the reply's reference from Semel, so that an event must find the intent by its key.
	hidesReference bool
	// landed is closed once a request that was held back has been let go and answered.
	landed chan struct{}

	mu   sync.Mutex
	log  traffic
	held tool.Request
}

// traffic is what the provider was asked and what it answered, whatever Semel was told.
type traffic struct {
	requests      []exchange
	lookupRecords []lookupRecord
	// lookups counts those that Semel made.
	lookups int
	// faultAt is when the fault came, or zero if it has not.
	faultAt time.Time
}

type exchange struct {
	tool.Reply
	began, ended time.Time
}

type lookupRecord struct {
	finding      classifier.Finding
	began, ended time.Time
}

func (d *Drill) newTask(name, value string, f fault) *task {
	t := &task{value: value, call: d.call(name+"-"+value, value), fault: f, landed: make(chan struct{})}
	d.faults.tasks.Store(t.call.ID, t)
	return t
}

func (t *task) note(change func(*traffic)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	change(&t.log)
}

// seen may share its slices, which are only ever added to.
func (t *task) seen() (log traffic) {
	t.note(func(now *traffic) { log = *now })
	return log
}

func (t *task) send(ctx context.Context, request tool.Request) tool.Reply {
	began := time.Now()
	reply := request.Send(ctx)
	t.note(func(log *traffic) { log.requests = append(log.requests, exchange{reply, began, time.Now()}) })
	return reply
}

func (t *task) ask(ctx context.Context, driver tool.Driver, call intent.Call) tool.Answer {
	began := time.Now()
	answer := driver.Lookup(ctx, call)
	t.note(func(log *traffic) {
		log.lookupRecords = append(log.lookupRecords, lookupRecord{answer.Finding, began, time.Now()})
	})
	return answer
}

// sendPastSemel makes a request that Semel would not. It repeats only one that certainly had no effect, and may work later.
func (d *Drill) sendPastSemel(ctx context.Context, t *task, call intent.Call) tool.Reply {
	for try := 1; ; try++ {
		request, err := d.tool.Driver.Prepare(call)
		if err != nil {
			return tool.Reply{Verdict: classifier.Semantic, NotSent: true, Detail: err.Error()}
		}
		bounded, cancel := context.WithTimeout(ctx, d.contract.Timeout)
		reply := t.send(bounded, request)
		cancel()
		if reply.Verdict != classifier.Transient || try == 3 || reply.RetryAfter > maxGap || pause(ctx, max(reply.RetryAfter, time.Second/2)) != nil {
			return reply
		}
	}
}

func accepted(reply tool.Reply) bool {
	return reply.Verdict == classifier.Succeeded || reply.Verdict == classifier.Pending
}

// firstTaken is the first request that the provider said it had taken.
func (log traffic) firstTaken() (exchange, bool) {
	for _, x := range log.requests {
		if accepted(x.Reply) {
			return x, true
		}
	}
	return exchange{}, false
}

// unrefused counts the requests that may have made an effect.
func (log traffic) unrefused() (n int) {
	for _, x := range log.requests {
		if !x.Verdict.Refusal() {
			n++
		}
	}
	return n
}

func (log traffic) lastAnswer() time.Time {
	if len(log.requests) == 0 {
		return time.Time{}
	}
	return log.requests[len(log.requests)-1].ended
}

// missedAfter is how long after the provider had taken a request a lookup still
// said absent, if that was longer than it promised. Otherwise it is 0.
func (log traffic) missedAfter(promised time.Duration) (latest time.Duration) {
	taken, ok := log.firstTaken()
	for _, s := range log.lookupRecords {
		if after := s.began.Sub(taken.ended); ok && promised > 0 && s.finding == classifier.Absent && after > promised {
			latest = max(latest, after)
		}
	}
	return latest
}

// foundNothingSent reports whether a lookup saw an effect before any request had left.
func (log traffic) foundNothingSent() bool {
	return slices.ContainsFunc(log.lookupRecords, func(s lookupRecord) bool {
		return showsEffect(s.finding) && (len(log.requests) == 0 || s.ended.Before(log.requests[0].began))
	})
}
