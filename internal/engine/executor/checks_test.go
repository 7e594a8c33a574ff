package executor

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"testing"

	"github.com/semelhq/semel/internal/dev/must"
)

func TestAnAgentHasOneCheckForEachProcessor(t *testing.T) {
	t.Parallel()
	var c checks
	var running sync.WaitGroup
	begun, finish := make(chan struct{}), make(chan struct{})
	for range runtime.GOMAXPROCS(0) {
		running.Go(func() {
			must.Equal(t, "the error", c.run(t.Context(), "bot", func() { begun <- struct{}{}; <-finish }), nil)
		})
		<-begun
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	must.Equal(t, "one more waits", errors.Is(c.run(ended, "bot", func() {}), context.Canceled), true)
	must.NoError(t, c.run(ended, "peer", func() {}))
	close(finish)
	running.Wait()
	must.Equal(t, "agents that are remembered", len(c.byAgent), 0)
}

func TestAPassHasFewerTicksOfAToolWhoseStepsAreSlow(t *testing.T) {
	t.Parallel()
	s := &scheduler{fewer: map[string]int{}}
	s.fitToSteps("pay", 200, stepsFor-1)
	must.Equal(t, "tools that are held to fewer", len(s.fewer), 0)
	s.fitToSteps("pay", 200, 100*stepsFor)
	must.Equal(t, "after slow steps", s.fewer["pay"], 2)
	s.fitToSteps("pay", 2, 0)
	must.Equal(t, "after quick ones", s.fewer["pay"], 4)
	s.fitToSteps("pay", 4, 100*stepsFor)
	must.Equal(t, "the fewest", s.fewer["pay"], 1)
}
