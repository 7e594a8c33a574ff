package main

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// quantile is by nearest rank, so it is always a value that was measured.
func quantile[T cmp.Ordered](values []T, q float64) T {
	rank := int(math.Ceil(q * float64(len(values))))
	return slices.Sorted(slices.Values(values))[max(rank, 1)-1]
}

// at is the same quantile of each figure, over the rounds.
func (r result) at(q float64) (all sample) {
	for figure := range all {
		values := make([]float64, len(r.samples))
		for i, s := range r.samples {
			values[i] = s[figure]
		}
		all[figure] = quantile(values, q)
	}
	return all
}

// number is empty for what was not measured.
func number(value float64, decimals int) string {
	if math.IsNaN(value) {
		return ""
	}
	return strconv.FormatFloat(value, 'f', decimals, 64)
}

// markdown sets every column but the first to the right, and leaves out those that are empty.
func markdown(head []string, rows [][]string) string {
	rule := slices.Repeat([]string{"--:"}, len(head))
	rule[0] = "---"
	var text strings.Builder
	for _, line := range append([][]string{head, rule}, rows...) {
		for i, cell := range line {
			if slices.ContainsFunc(rows, func(row []string) bool { return row[i] != "" }) {
				text.WriteString("| " + cell + " ")
			}
		}
		text.WriteString("|\n")
	}
	return text.String()
}

// compare puts the contenders under a load, and returns their tables.
func (r *runner) compare(ctx context.Context, l load, contenders []contender) (string, error) {
	results, err := r.interleave(ctx, l, contenders)
	if err != nil {
		return "", err
	}
	return r.tables(l, results), nil
}

// tables also keeps the figures that targets need.
func (r *runner) tables(l load, results []result) string {
	judged, decimals, spread, better := perSecond, 0, "Jobs/s, range of rounds", math.Max
	if l.byLatency {
		judged, decimals, spread, better = median, 2, "Median ms, range of rounds", math.Min
	}
	var best float64
	for _, peer := range results {
		if value := peer.at(0.5)[judged]; peer.baseline {
			best = better(cmp.Or(best, value), value)
		}
	}
	var speed, cost [][]string
	var notes string
	for _, c := range results {
		m, ratio := c.at(0.5), math.NaN()
		if best > 0 {
			ratio = m[judged] / best
		}
		r.keep(c.contender, "ratio", ratio)
		r.keep(c.contender, "rate", m[perSecond])
		r.keep(c.contender, "commits", m[commits])
		r.keep(c.contender, "wal", m[wal])
		speed = append(speed, []string{
			c.title, number(m[perSecond], 0), number(m[median], 2), number(m[p99], 1),
			number(c.at(0)[judged], decimals) + " to " + number(c.at(1)[judged], decimals), number(ratio, 2),
		})
		cost = append(cost, []string{
			c.title, number(m[commits], 3), number(m[wal], 0), number(m[benchCPU], 0), number(m[postgresCPU], 0), number(m[busy], 0), number(m[others], 0),
		})
		if i := slices.IndexFunc(results, func(lone result) bool { return lone.id == c.stepsOf }); i >= 0 {
			step, lone := m[median]/float64(c.jobs), results[i].at(0.5)[median]
			r.keep(c.contender, "step", step/lone)
			notes += fmt.Sprintf("\nA plan's step takes %.1f ms, which is %.2f times a lone intent's %.1f ms.\n", step, step/lone, lone)
		}
	}
	return fmt.Sprintf("%s: medians of %d rounds of %d jobs.\n\n", l.title, r.rounds, l.count) +
		markdown([]string{"Contender", "Jobs/s", "Median ms", "p99 ms", spread, "Ratio to best River"}, speed) + "\n" +
		markdown([]string{"Contender", "Commits a job", "WAL bytes a job", "Bench CPU µs a job", "PostgreSQL CPU µs a job", "Machine busy %", "Other programs %"}, cost) +
		notes
}
