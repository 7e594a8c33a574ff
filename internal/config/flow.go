package config

import (
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/catalog"
	"github.com/semelhq/semel/tool"
)

func readLimits(v value) tool.Limits {
	s := v.section()
	defer s.done()
	limits := tool.Limits{Concurrency: s.get("concurrency").integer(0, 1, catalog.MaxConcurrency)}
	if rate := s.get("rate"); rate.given() {
		var err error
		limits.Rate, err = intent.ParseRate(rate.text(""))
		if err != nil || limits.Rate == 0 {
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
		After: s.get("after").integer(byDefault.After, 1, catalog.MaxBreakerAfter),
		Probe: s.get("probe").duration(byDefault.Probe, catalog.MaxProbeGap),
	}
}
