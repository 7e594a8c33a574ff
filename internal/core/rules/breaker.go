package rules

import (
	"slices"
	"time"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/internal/core/catalog"
)

// An Outage is an open breaker.
type Outage struct {
	// ProbeAt is when the next probe is due, and Gap the wait that led to it.
	ProbeAt time.Time     `json:"probe_at"`
	Gap     time.Duration `json:"gap"`
	// Probing is the deadline of the probe in flight, if one is.
	Probing time.Time `json:"probing,omitzero"`
	// Probes counts them, and Agent is the latest one's, so that the next can be another's.
	Probes int    `json:"probes,omitempty"`
	Agent  string `json:"agent,omitempty"`
}

// next is when another probe may begin.
func (o *Outage) next() time.Time {
	if o.Probing.IsZero() {
		return o.ProbeAt
	}
	return latest(o.ProbeAt, o.Probing.Add(lapseAfter))
}

// troubled reports whether a verdict counts towards opening the breaker. Any other closes it.
func troubled(v classifier.Verdict) bool {
	return v == classifier.Transient || v == classifier.Fatal || v == classifier.Unknown
}

// markProbe records that an attempt is the probe, if the breaker is open.
func (t *tx) markProbe(it *Intent, job *Job) {
	if t.flow(it.Tool).Outage == nil {
		return
	}
	o := t.editFlow(it.Tool).Outage
	o.Probing, o.Agent, o.Probes = job.Deadline, it.Agent, o.Probes+1
	it.Questioned = true // it was, while it waited
	t.record(it.ID, "", "attempt %d tests whether the provider works again", len(it.Attempts))
}

// weigh lets the breaker hear of a reply that came in time.
func (t *tx) weigh(job *Job, verdict classifier.Verdict) {
	name, breaker := job.Tool.Name, job.Tool.Policy.Breaker
	switch f := t.flow(name); {
	case !troubled(verdict) || breaker.After == 0:
		t.closeBreaker(name)
	case f.Outage != nil && f.Outage.Probing.Equal(job.Deadline):
		f = t.editFlow(name)
		o := f.Outage
		o.Gap = max(min(2*o.Gap, catalog.MaxProbeGap), breaker.Probe)
		o.Probing, o.ProbeAt = time.Time{}, t.now.Add(o.Gap)
		if f.ReviewAt.IsZero() && !t.underReview(name) {
			f.ReviewAt = t.now.Add(job.Tool.Policy.Owner.ReviewWithin) // a resume closed the case, and did not help
		}
	case f.Outage == nil && !slices.Contains(f.Failing, job.Call.ID):
		f = t.editFlow(name)
		if f.Failing = append(f.Failing, job.Call.ID); len(f.Failing) >= breaker.After {
			running := !f.Stopped()
			f.Failing, f.Outage = nil, &Outage{ProbeAt: t.now.Add(breaker.Probe), Gap: breaker.Probe}
			if running {
				t.stopped(f)
			}
		}
	}
}

func (t *tx) closeBreaker(name string) {
	if f := t.flow(name); f.Outage == nil && len(f.Failing) == 0 {
		return
	}
	f := t.editFlow(name)
	open := f.Outage != nil
	if f.Failing, f.Outage = nil, nil; open && !f.Stopped() {
		t.started(f)
	}
}

// probeNow is for when a person has reason to think that the provider is back.
func (t *tx) probeNow(name string) {
	if o := t.flow(name).Outage; o != nil && (o.Gap > 0 || o.ProbeAt.After(t.now)) {
		o = t.editFlow(name).Outage
		o.ProbeAt, o.Gap = t.now, 0
	}
}
