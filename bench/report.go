package main

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
)

// quantile is by nearest rank, so it is always a value that was measured.
func quantile[T cmp.Ordered](values []T, q float64) T {
	rank := int(math.Ceil(q * float64(len(values))))
	return slices.Sorted(slices.Values(values))[max(rank, 1)-1]
}

// at is the same quantile of each figure, over the rounds.
func (r result) at(q float64) sample {
	of := func(figure func(sample) float64) float64 {
		values := make([]float64, len(r.samples))
		for i, s := range r.samples {
			values[i] = figure(s)
		}
		return quantile(values, q)
	}
	return sample{
		perSecond: of(func(s sample) float64 { return s.perSecond }),
		median:    of(func(s sample) float64 { return s.median }),
		p99:       of(func(s sample) float64 { return s.p99 }),
		commits:   of(func(s sample) float64 { return s.commits }),
		wal:       of(func(s sample) float64 { return s.wal }),
	}
}

// table is a scenario's results as Markdown.
func table(title string, o options, results []result) string {
	var fastest float64
	for _, r := range results {
		if r.baseline {
			fastest = max(fastest, r.at(0.5).perSecond)
		}
	}
	var text strings.Builder
	fmt.Fprintf(&text, "%s: medians of %d rounds of %d jobs.\n\n", title, o.rounds, o.count)
	text.WriteString("| Contender | Jobs/s | Slowest to fastest round | Ratio to best River | Median ms | p99 ms | Commits a job | WAL bytes a job |\n")
	text.WriteString("|---|--:|--:|--:|--:|--:|--:|--:|\n")
	for _, r := range results {
		m, ratio := r.at(0.5), ""
		if fastest > 0 {
			ratio = fmt.Sprintf("%.2f", m.perSecond/fastest)
		}
		fmt.Fprintf(&text, "| %s | %.0f | %.0f to %.0f | %s | %.1f | %.1f | %.3f | %.0f |\n",
			r.title, m.perSecond, r.at(0).perSecond, r.at(1).perSecond, ratio, m.median, m.p99, m.commits, m.wal)
	}
	for _, r := range results {
		if i := slices.IndexFunc(results, func(lone result) bool { return lone.id == r.stepsOf }); i >= 0 {
			step, lone := r.at(0.5).median/float64(r.jobs), results[i].at(0.5).median
			fmt.Fprintf(&text, "\nA plan's step takes %.1f ms, which is %.2f times a lone intent's %.1f ms.\n", step, step/lone, lone)
		}
	}
	return text.String()
}
