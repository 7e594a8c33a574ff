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
	return Prune{Payloads: s.get("payloads").duration(0, maxDuration), Events: s.get("events").duration(0, maxDuration)}
}
