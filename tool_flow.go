package semel

import (
	"cmp"
	"fmt"

	"github.com/semelhq/semel/tool"
)

// completeFlow gives a breaker with no Probe the default, and holds it and the limits to the bounds of semel.yaml.
func completeFlow(p *tool.Policy) error {
	if p.Breaker.After > 0 {
		p.Breaker.Probe = cmp.Or(p.Breaker.Probe, tool.New("", nil).Policy.Breaker.Probe)
	}
	switch l, b := p.Limits, p.Breaker; {
	case l.Concurrency < 0 || l.Concurrency > tool.MaxConcurrency:
		return fmt.Errorf("its Limits.Concurrency is %d; use 1 to %d, or 0 for no limit", l.Concurrency, tool.MaxConcurrency)
	case l.Rate != 0 && !(l.Rate >= 1.0/3600 && l.Rate <= 1e6): // NaN fails both
		return fmt.Errorf("its Limits.Rate is %g a second; use one an hour to a million a second, or 0 for no limit", l.Rate)
	case b.After < 0 || b.After > tool.MaxBreakerAfter:
		return fmt.Errorf("its Breaker.After is %d; use 1 to %d, or 0 for no breaker", b.After, tool.MaxBreakerAfter)
	case b.Probe < 0 || b.Probe > tool.MaxProbeGap:
		return fmt.Errorf("its Breaker.Probe is %s; use up to %s, or 0 for the default", b.Probe, tool.MaxProbeGap)
	}
	return nil
}
