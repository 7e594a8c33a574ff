package record

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/tool"
)

// callsAt begins all that a rate allows at each commit of a minute, and returns when the calls began.
func callsAt(rate intent.Rate, nextCommit func() time.Duration) (calls []time.Time) {
	flow, limits, start := &Flow{}, tool.Limits{Rate: rate}, time.Unix(1e9, 0)
	for now := start; now.Sub(start) < time.Minute; now = now.Add(nextCommit()) {
		for range flow.Allowance(flow, limits, now).Calls {
			flow.BeginCall(limits, now, now)
			calls = append(calls, now)
		}
	}
	return calls
}

func TestARateIsKeptWhenCommitsAreFarApart(t *testing.T) {
	for gap, least := range map[time.Duration]int{time.Millisecond: 95, 75 * time.Millisecond: 88, 125 * time.Millisecond: 88, catchUp: 75} {
		if got := len(callsAt(100, func() time.Duration { return gap })) / 60; got < least {
			t.Errorf("with a commit every %s, 100 a second gave %d; want %d", gap, got, least)
		}
	}
}

func TestNoSecondHoldsMoreThanTheRate(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, rate := range []intent.Rate{0.5, 1, 1.5, 7, 100, 2500} {
		for _, longest := range []time.Duration{5 * time.Millisecond, 100 * time.Millisecond, 400 * time.Millisecond, 2 * time.Second} {
			calls := callsAt(rate, func() time.Duration { return time.Duration(random.Int64N(int64(longest))) })
			most := int(math.Ceil(float64(rate)))
			for i := most; i < len(calls); i++ {
				if span := calls[i].Sub(calls[i-most]); span <= time.Second {
					t.Fatalf("at %g a second, with commits up to %s apart, %d calls began within %s", rate, longest, most+1, span)
				}
			}
			if len(calls) == 0 || float64(len(calls)) > 60*float64(rate) {
				t.Errorf("at %g a second, %d calls began in a minute", rate, len(calls))
			}
		}
	}
}
