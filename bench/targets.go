package main

import (
	"fmt"
	"math"
)

// A bound is the side of its limit on which a figure must be.
type bound string

const (
	atLeast bound = "at least"
	atMost  bound = "at most"
	under   bound = "under"
)

// A target judges a figure, or the ratio of that figure to another.
type target struct {
	what         string
	figure, over string
	bound        bound
	limit        float64
}

var targets = []target{
	{"64 waiting, through JetStream: ratio to River", "waiting.semel_intents.ratio", "", atLeast, 2},
	{"Flood, through JetStream: ratio to River completing in batches", "flood.semel_intents.ratio", "", atLeast, 1},
	{"Median latency, through JetStream: ratio to River", "latency.semel_intents.ratio", "", atMost, 1},
	{"64 waiting: a plan's step over a lone intent", "waiting.semel_plans.step", "", atMost, 1.3},
	{"Four executors: ratio to one", "scaling.semel_fleet_4.rate", "scaling.semel_fleet_1.rate", atLeast, 3.6},
	{"Large database: throughput over an empty one's", "large.semel_large.rate", "large.semel_empty.rate", atLeast, 0.8},
	{"Large database: an executor's peak MB", "large.semel_large.memory", "", under, 200},
	{"Large database: the slowest list, ms", "large.semel_large.list", "", atMost, 100},
	{"Large database: an explain, ms", "large.semel_large.explain", "", atMost, 100},
	{"An idle executor's statements a second", "idle.semel_library.statements", "", under, 5},
	{"Semel's duplicates when replies are lost", "lost.semel_library.duplicates", "", atMost, 0},
}

// judge is the table of every target.
func judge(figures map[string]float64) string {
	find := func(name string) float64 {
		if value, ok := figures[name]; ok {
			return value
		}
		return math.NaN()
	}
	var rows [][]string
	for _, t := range targets {
		value, verdict, decimals := find(t.figure), "**missed**", 2
		if t.over != "" {
			value /= find(t.over)
		}
		switch {
		case math.IsNaN(value):
			verdict = "not measured"
		case t.bound == atLeast && value >= t.limit, t.bound == atMost && value <= t.limit, t.bound == under && value < t.limit:
			verdict = "met"
		}
		if value >= 100 || t.limit == 0 {
			decimals = 0
		}
		rows = append(rows, []string{t.what, fmt.Sprint(t.bound, " ", t.limit), number(value, decimals), verdict})
	}
	return markdown([]string{"Figure", "Target", "Measured", "Verdict"}, rows)
}
