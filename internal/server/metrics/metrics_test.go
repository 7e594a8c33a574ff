package metrics

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/intent"
)

func count(m *Meter) {
	m.Attempted("pay", classifier.SameKey, classifier.Succeeded, time.Millisecond)
	m.Ended("pay", intent.Succeeded, "")
	m.Committed(3, time.Millisecond)
}

func TestCountingAllocatesNothing(t *testing.T) {
	m := NewMeter([]string{"pay"})
	if n := testing.AllocsPerRun(100, func() {
		count(m)
		m.Attempted("pay", classifier.First, 200, time.Second) // a Go tool can return any number
		m.LookedUp("pay", 200, time.Second)
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func BenchmarkCounting(b *testing.B) {
	m := NewMeter([]string{"pay"})
	for b.Loop() {
		count(m)
	}
}

func TestASourceIsReadOnlyForScrapesAndNeverHoldsOneUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var reads atomic.Int64
		answers := make(chan error, 1)
		s := &source{up: natsUp, read: func(context.Context) ([]prometheus.Metric, error) {
			reads.Add(1)
			return []prometheus.Metric{gauge(intakePending, 1)}, <-answers
		}}
		scrape := func(when string, wantGauges int, wantReads int64) {
			t.Helper()
			out := make(chan prometheus.Metric, 2)
			if s.collect(out); len(out) != wantGauges || reads.Load() != wantReads {
				t.Errorf("%s: %d gauges after %d reads, want %d after %d", when, len(out), reads.Load(), wantGauges, wantReads)
			}
		}
		answers <- nil
		scrape("at first", 2, 1)
		scrape("at once again", 2, 1)
		time.Sleep(time.Hour)
		scrape("while it hangs", 1, 2)
		scrape("while it still hangs", 1, 2)
		answers <- errors.New("away")
		scrape("once it has failed", 1, 2)
		time.Sleep(freshFor)
		answers <- nil
		scrape("once it is back", 2, 3)
	})
}

func TestARepairCountsEveryKindOfRecord(t *testing.T) {
	m := NewMeter(nil)
	m.Repaired(intent.Repair{Intents: 1, Plans: 2, Cases: 4, Tools: 8, Agents: 16, Doubted: 32})
	families, err := m.registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	var restored float64
	for _, family := range families {
		if family.GetName() == "semel_ledger_restored_records_total" {
			restored = family.GetMetric()[0].GetCounter().GetValue()
		}
	}
	if restored != 31 {
		t.Errorf("%v records were counted as written back, want 31", restored)
	}
}
