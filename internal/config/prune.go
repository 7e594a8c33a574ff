package config

import "time"

// Prune says how long finished work is kept.
type Prune struct {
	// Payloads is zero if nothing is pruned from PostgreSQL.
	Payloads time.Duration
	// Events is zero if the file does not say.
	Events time.Duration
}

func readPrune(v value) Prune {
	s := v.section()
	defer s.done()
	payloads := s.get("payloads")
	p := Prune{Payloads: payloads.duration(0, maxDuration), Events: s.get("events").duration(0, maxDuration)}
	if p.Payloads > 0 && p.Payloads < time.Second {
		payloads.fail("must be at least 1s, not %s, or results would go before anyone could read them; give a time such as 30d", payloads.written())
	}
	return p
}
