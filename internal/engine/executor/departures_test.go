package executor

import (
	"testing"
	"time"

	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/tool"
)

func TestCallsThatASlowCommitBunchedLeaveWithinTheRate(t *testing.T) {
	var d departures
	pay, start := tool.New("pay", nil), time.Now()
	pay.Policy.Limits.Rate = 2
	held := func(at, timeout time.Duration) time.Duration {
		return d.delay(pay, start.Add(at), start.Add(at+timeout))
	}
	must.Equal(t, "the first", held(0, time.Minute), 0)
	must.Equal(t, "the second", held(500*time.Millisecond, time.Minute), 0)
	must.Equal(t, "the third", held(800*time.Millisecond, time.Minute), rateSpan-800*time.Millisecond)
	must.Equal(t, "one with little time", held(900*time.Millisecond, time.Second), time.Second/holdPart)
	must.Equal(t, "one after a rest", held(3*time.Second, time.Minute), 0)
}
