package executor

import (
	"context"
	"runtime"
	"sync"
	"time"
)

// checks holds each agent to as many checks of new intents at once as there are processors. More would end no sooner,
// and if they were slow, every other goroutine would wait behind all of them each time that it woke. The zero value is ready for use.
type checks struct {
	mu      sync.Mutex
	byAgent map[string]*agentChecks
}

type agentChecks struct {
	running chan struct{}
	// callers counts those that run and those that wait.
	callers int
}

// run calls check in its agent's turn. The error is [ErrUnavailable] if that has not come within answerWithin, or that of ctx.
func (c *checks) run(ctx context.Context, agent string, check func()) error {
	own := c.count(agent, 1)
	defer c.count(agent, -1)
	if err := own.await(ctx); err != nil {
		return err
	}
	defer func() { <-own.running }()
	check()
	return nil
}

func (c *checks) count(agent string, n int) *agentChecks {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byAgent == nil {
		c.byAgent = map[string]*agentChecks{}
	}
	own := c.byAgent[agent]
	if own == nil {
		own = &agentChecks{running: make(chan struct{}, runtime.GOMAXPROCS(0))}
		c.byAgent[agent] = own
	}
	own.callers += n
	if own.callers == 0 {
		delete(c.byAgent, agent)
	}
	return own
}

func (a *agentChecks) await(ctx context.Context) error {
	select {
	case a.running <- struct{}{}:
		return nil
	default:
	}
	select {
	case a.running <- struct{}{}:
		return nil
	case <-time.After(answerWithin):
		return ErrUnavailable
	case <-ctx.Done():
		return ctx.Err()
	}
}
