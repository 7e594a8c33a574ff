package seeded

import (
	"math/rand/v2"
	"net/http"
	"strconv"
	"time"

	"github.com/semelhq/semel/internal/evidence/sim/check"
	"github.com/semelhq/semel/internal/evidence/sim/provider"
)

// baseline runs a trial as a queue's worker would. It has Semel's timeout,
// attempts and backoff, heeds Retry-After, and sends a key where there is one.
func (tr *trial) baseline(seed uint64, checks bool, s *score) {
	d := dice{rand.New(rand.NewPCG(seed, 2))}
	for task := range tasksEach {
		p, id := &provider.Provider{}, strconv.Itoa(task)
		knew := tr.retry(d, p, task, checks)
		s.add(p.Books(id), knew)
	}
}

// retry sends until it hears of a success, and returns when that was. With
// checks it looks after each failure, and sends again unless it sees the effect.
func (tr *trial) retry(d dice, p *provider.Provider, task int, checks bool) (now time.Duration) {
	t, id := tr.tool, strconv.Itoa(task)
	for attempt := 1; attempt <= t.Attempts; attempt++ {
		reply := p.Send(now, wire(t, id, attempt, id, now+t.Timeout), tr.fault(task, attempt, now))
		if reply.Status == 0 && !reply.Unsent {
			now += t.Timeout
		} else {
			now += latency
		}
		if reply.Status == http.StatusOK {
			return now
		}
		backoff := min(t.Backoff<<(attempt-1), t.MaxBackoff)
		now += max(d.between(backoff/2, backoff), reply.RetryAfter)
		if checks && !tr.dark(now) {
			now += latency / 2
			if sight, _ := p.Lookup(now, id, t.Account); sight == provider.Effect {
				return now
			}
		}
	}
	return check.Never
}
