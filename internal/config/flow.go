package config

import (
	"fmt"
	"math"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/tool"
)

func readLimits(v value) tool.Limits {
	s := v.section()
	defer s.done()
	limits := tool.Limits{Concurrency: s.get("concurrency").integer(0, 1, tool.MaxConcurrency)}
	if rate := s.get("rate"); rate.given() {
		var err error
		if limits.Rate, err = intent.ParseRate(rate.text("")); err != nil || limits.Rate == 0 {
			rate.fail("must be from 1/h to 1000000/s, written as 50/s, 600/m or 100/h, not %s; remove it for no limit", rate.written())
		}
	}
	return limits
}

func readBreaker(v value, byDefault tool.Breaker) tool.Breaker {
	if v.switchedOff("{after: 20, probe: 5s}") {
		return tool.Breaker{}
	}
	s := v.section()
	defer s.done()
	return tool.Breaker{
		After: s.get("after").integer(byDefault.After, 1, tool.MaxBreakerAfter),
		Probe: s.get("probe").duration(byDefault.Probe, tool.MaxProbeGap),
	}
}

// describeFlow says when a tool's calls wait.
func describeFlow(p tool.Policy) (says []string) {
	switch l := p.Limits; {
	case l.Concurrency > 0 && l.Rate > 0:
		says = append(says, fmt.Sprintf("All executors together keep its calls to %d at once and %s.", l.Concurrency, spellRate(l.Rate)))
	case l.Concurrency > 0:
		says = append(says, fmt.Sprintf("All executors together keep its calls to %d at once.", l.Concurrency))
	case l.Rate > 0:
		says = append(says, fmt.Sprintf("All executors together keep its calls to %s.", spellRate(l.Rate)))
	}
	if p.OrderBy != nil {
		says = append(says, "Intents with the same order_by value run one at a time, in order of admission.")
	}
	if p.Breaker.After == 0 {
		return append(says, "It has no breaker, so attempts go on through an outage.")
	}
	return append(says, fmt.Sprintf("If %d intents fail in a row, the rest wait until a probe gets through; the first goes after %s.", p.Breaker.After, spell(p.Breaker.Probe)))
}

// spellRate uses the shortest unit in which the rate is a whole number.
func spellRate(rate intent.Rate) string {
	for i, seconds := range []float64{1, 60, 3600} {
		if n := float64(rate) * seconds; math.Abs(n-math.Round(n)) < 1e-9 {
			return fmt.Sprintf("%.0f/%c", n, "smh"[i])
		}
	}
	return fmt.Sprintf("%g/s", rate)
}
