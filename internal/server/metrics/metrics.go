// Package metrics owns /metrics: what this executor has counted, and the whole
// fleet's state, which it reads only when it is scraped.
//
// Every label's value comes from a configuration or from Semel's own
// vocabulary, and never from an agent.
package metrics

import (
	"maps"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/wire"
)

// maxScrapes bounds the work of a route that needs no token.
const maxScrapes = 16

var warrants = [...]classifier.Warrant{classifier.First, classifier.NotExecuted, classifier.SameKey, classifier.Repeatable, classifier.Operator}

// A Meter counts what one executor does, with no allocation.
type Meter struct {
	processMeter
	registry                            *prometheus.Registry
	tools                               atomic.Pointer[map[string]*toolMeter]
	attempts, lookups, events, outcomes *prometheus.CounterVec
	durations                           *prometheus.HistogramVec
	disagreements                       *prometheus.GaugeVec
	commits                             prometheus.Counter
	commitSize, commitDuration          prometheus.Observer
	skew                                prometheus.Gauge
	repairs, restored                   prometheus.Counter
}

// A toolMeter has every series from the start, so that the first of a kind shows as an increase.
type toolMeter struct {
	attempts                        [len(warrants)][classifier.Fatal + 1]prometheus.Counter
	lookups                         [classifier.Fenced + 1]prometheus.Counter
	attemptDuration, lookupDuration prometheus.Observer
	disagreements                   prometheus.Gauge
	events                          map[string]prometheus.Counter
}

// NewMeter returns the meter of an executor with these tools.
func NewMeter(tools []string) *Meter {
	m := &Meter{registry: prometheus.NewRegistry()}
	m.tools.Store(&map[string]*toolMeter{})
	with := promauto.With(m.registry)
	m.processMeter = newProcessMeter(with)
	m.commits = with.NewCounter(prometheus.CounterOpts{Name: "semel_commits_total", Help: "Transactions that this executor has committed."})
	m.commitSize = with.NewHistogram(prometheus.HistogramOpts{Name: "semel_commit_commands", Help: "Commands that shared a commit.",
		Buckets: prometheus.ExponentialBuckets(1, 2, 9)})
	m.commitDuration = with.NewHistogram(prometheus.HistogramOpts{Name: "semel_commit_duration_seconds", Help: "Time from BEGIN until the commit was known.",
		Buckets: []float64{.001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 10}})
	m.skew = with.NewGauge(prometheus.GaugeOpts{Name: "semel_clock_skew_seconds", Help: "How far PostgreSQL's clock was ahead of this executor's at its last commit."})
	m.repairs = with.NewCounter(prometheus.CounterOpts{Name: "semel_ledger_repairs_total", Help: "Times that this executor has compared a restarted or restored database with the witness."})
	m.restored = with.NewCounter(prometheus.CounterOpts{Name: "semel_ledger_restored_records_total", Help: "Records that this executor has written back from the witness."})
	m.attempts = with.NewCounterVec(prometheus.CounterOpts{Name: "semel_attempts_total", Help: "Attempts that this executor has ended."},
		[]string{"tool", "warrant", "verdict"})
	m.lookups = with.NewCounterVec(prometheus.CounterOpts{Name: "semel_lookups_total", Help: "Lookups that this executor has ended."},
		[]string{"tool", "finding"})
	m.durations = with.NewHistogramVec(prometheus.HistogramOpts{Name: "semel_call_duration_seconds", Help: "Time that an attempt or a lookup took.",
		Buckets: []float64{.005, .025, .1, .25, .5, 1, 2.5, 5, 10, 30, 60, 300}}, []string{"tool", "call"})
	m.disagreements = with.NewGaugeVec(prometheus.GaugeOpts{Name: "semel_tool_disagreements", Help: "Keys in which this executor's tool differs from another executor's."},
		[]string{"tool"})
	m.events = with.NewCounterVec(prometheus.CounterOpts{Name: "semel_webhook_events_total", Help: "Events that providers have sent to this executor."},
		[]string{"tool", "outcome"})
	m.outcomes = with.NewCounterVec(prometheus.CounterOpts{Name: "semel_outcomes_total", Help: "Intents that became final in a commit of this executor."},
		[]string{"tool", "state", "code"})
	m.addOutcomes(otherTool)
	m.AddTools(tools)
	return m
}

func (m *Meter) tool(name string) *toolMeter { return (*m.tools.Load())[name] }

// AddTools gives more tools their series. Those of a tool that a reload removes stay as they are. Only one call may run at a time.
func (m *Meter) AddTools(names []string) {
	tools := maps.Clone(*m.tools.Load())
	for _, name := range names {
		m.addOutcomes(name)
		t := &toolMeter{attemptDuration: m.durations.WithLabelValues(name, "attempt"), lookupDuration: m.durations.WithLabelValues(name, "lookup")}
		t.disagreements = m.disagreements.WithLabelValues(name)
		for w, warrant := range warrants {
			for v := range t.attempts[w] {
				t.attempts[w][v] = m.attempts.WithLabelValues(name, string(warrant), classifier.Verdict(v).String())
			}
		}
		for f := range t.lookups {
			t.lookups[f] = m.lookups.WithLabelValues(name, classifier.Finding(f).String())
		}
		t.events = map[string]prometheus.Counter{}
		for _, outcome := range []string{wire.EventApplied, wire.EventInconclusive, wire.EventUnmatched, wire.EventRefused} {
			t.events[outcome] = m.events.WithLabelValues(name, outcome)
		}
		tools[name] = t
	}
	m.tools.Store(&tools)
}

// Attempted counts an attempt. A verdict that is none is unknown, as it is everywhere.
func (m *Meter) Attempted(tool string, warrant classifier.Warrant, verdict classifier.Verdict, took time.Duration) {
	if verdict > classifier.Fatal {
		verdict = classifier.Unknown
	}
	if t, w := m.tool(tool), slices.Index(warrants[:], warrant); t != nil && w >= 0 {
		t.attempts[w][verdict].Inc()
		t.attemptDuration.Observe(took.Seconds())
	}
}

// LookedUp counts a lookup.
func (m *Meter) LookedUp(tool string, finding classifier.Finding, took time.Duration) {
	if finding > classifier.Fenced {
		finding = classifier.Inconclusive
	}
	if t := m.tool(tool); t != nil {
		t.lookups[finding].Inc()
		t.lookupDuration.Observe(took.Seconds())
	}
}

// Received counts an event that came to a tool's webhook.
func (m *Meter) Received(tool, outcome string) {
	if t := m.tool(tool); t != nil && t.events[outcome] != nil {
		t.events[outcome].Inc()
	}
}

// Committed counts a commit.
func (m *Meter) Committed(commands int, took time.Duration) {
	m.commits.Inc()
	m.commitSize.Observe(float64(commands))
	m.commitDuration.Observe(took.Seconds())
}

// Skewed sets how far the database's clock is ahead of this executor's.
func (m *Meter) Skewed(by time.Duration) { m.skew.Set(by.Seconds()) }

// Compared sets the number of keys in which a tool differs from another executor's.
func (m *Meter) Compared(tool string, differing int) {
	if t := m.tool(tool); t != nil {
		t.disagreements.Set(float64(differing))
	}
}

// Repaired counts a repair.
func (m *Meter) Repaired(report intent.Repair) {
	m.repairs.Inc()
	m.restored.Add(float64(report.Intents + report.Plans + report.Cases + report.Tools + report.Agents))
}

// Handler serves the meter's counts beside what it reads from the sources. Call it once.
func (m *Meter) Handler(sources Sources) http.Handler {
	m.registry.MustRegister(newGauges(sources), collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{MaxRequestsInFlight: maxScrapes, ErrorHandling: promhttp.ContinueOnError})
}
