package console

import (
	"context"
	"sync"
	"time"

	"github.com/semelhq/semel/internal/store/query"
)

const (
	// countWait is how long a page waits for fresh figures before it shows the last ones.
	countWait = 100 * time.Millisecond
	// restPerCount keeps counting to a twentieth of the time, however many people watch.
	restPerCount = 19
	// maxRest bounds how old the figures get when counts are slow time after time.
	maxRest = time.Minute
	// staleFor is how long after they are due figures may stand in for fresh ones. Older ones would mislead.
	staleFor = time.Minute
)

// A counter keeps the overview quick when there are millions to count. It
// counts only when asked, one count at a time, and the count outlives its page.
type counter struct {
	ctx  context.Context
	stop context.CancelFunc

	mu     sync.Mutex
	last   query.Activity
	failed bool
	// took is how long the last count took.
	took time.Duration
	// due is when the next may begin.
	due time.Time
	// done is closed when the count under way ends. It is nil if there is none.
	done chan struct{}
}

func newCounter() *counter {
	c := &counter{}
	c.ctx, c.stop = context.WithCancel(context.Background())
	return c
}

// latest returns the newest figures, which are empty before the first count has ended.
func (c *counter) latest(ctx context.Context, count func(context.Context) (*query.Activity, error)) (figures query.Activity, failed bool) {
	c.mu.Lock()
	var begun chan struct{}
	if c.done == nil && !time.Now().Before(c.due) && c.ctx.Err() == nil {
		if time.Since(c.due) > staleFor {
			c.last = query.Activity{}
		}
		begun = make(chan struct{})
		c.done = begun
		go c.run(count)
	}
	c.mu.Unlock()
	if begun != nil {
		select {
		case <-begun:
		case <-time.After(countWait):
		case <-ctx.Done():
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.last, c.failed
}

func (c *counter) run(count func(context.Context) (*query.Activity, error)) {
	began := time.Now()
	figures, err := count(c.ctx)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.failed = err != nil
	if err == nil {
		c.last = *figures
	}
	// One slow count may only have waited for a lock, so the quicker of the last two says what counting costs.
	took := time.Since(began)
	c.due = time.Now().Add(min(restPerCount*min(took, c.took), maxRest))
	c.took = took
	close(c.done)
	c.done = nil
}

func (c *counter) close() {
	c.stop()
	c.mu.Lock()
	done := c.done
	c.mu.Unlock()
	if done != nil {
		<-done
	}
}
