package rules

import (
	"slices"
	"time"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/catalog"
	"github.com/semelhq/semel/tool"
)

// A Flow is what the whole fleet shares about one tool. It decides when a call
// may start, and never whether: it is no warrant, and takes none away.
//
// A step reads it with no lock, unless it will change it. So a tool with no
// limits and no failures costs one read a batch.
type Flow struct {
	Tool  string     `json:"-"`
	Pause *PauseNote `json:"pause,omitempty"`
	// Failing is the different intents whose attempts have failed in a row. Outage is set while the breaker is open.
	Failing []string `json:"failing,omitempty"`
	Outage  *Outage  `json:"outage,omitempty"`
	// Since is when it stopped, and ReviewAt when its owner is told, if that is still to come.
	Since    time.Time `json:"since,omitzero"`
	ReviewAt time.Time `json:"review_at,omitzero"`
	// Leases are the deadlines of the calls in flight, in microseconds. Turn is the latest call's place in the rate.
	Leases []int64   `json:"leases,omitempty"`
	Turn   time.Time `json:"turn,omitzero"`
}

// Stopped reports whether intents wait, for an operator or for the breaker.
func (f *Flow) Stopped() bool { return f.Pause != nil || f.Outage != nil }

// Status is what Semel says about the flow.
func (f *Flow) Status() *intent.ToolStatus {
	s := &intent.ToolStatus{Tool: f.Tool, Paused: f.Stopped(), Since: f.Since}
	if f.Pause != nil {
		s.PausedBy, s.Note = f.Pause.By, f.Pause.Note
	}
	if f.Outage != nil {
		s.BreakerOpen, s.ProbeAt = true, f.Outage.next()
	}
	return s
}

// An Allowance is what a flow lets begin at one moment.
type Allowance struct {
	// Calls is how many attempts and lookups the limits allow.
	Calls int
	// Stopped says that none may be an attempt, unless Probe lets one be.
	Stopped, Probe bool
	// Next is when time alone will allow more, or zero.
	Next time.Time
}

// Allowance is what the flow lets begin now.
func (f *Flow) Allowance(limits tool.Limits, now time.Time) Allowance {
	a := Allowance{Stopped: f.Stopped()}
	a.Calls, a.Next = f.room(limits, now)
	if f.Outage != nil && f.Pause == nil {
		if a.Probe = !f.Outage.next().After(now); !a.Probe {
			a.Next = earliest(a.Next, f.Outage.next())
		}
	}
	return a
}

// flow reads a tool's flow. Another executor may be changing it.
func (t *tx) flow(name string) *Flow {
	if i := slices.IndexFunc(t.out.Flows, func(f *Flow) bool { return f.Tool == name }); i >= 0 {
		return t.out.Flows[i]
	}
	t.need(Key{FlowKey, name})
	if f := t.snap.Flows[name]; f != nil {
		return f
	}
	return &Flow{Tool: name}
}

// editFlow returns the next version of a flow. All keys are loaded after all
// locks, so what the step has read of it so far is what the lock guards.
func (t *tx) editFlow(name string) *Flow {
	t.need(Key{FlowLockKey, name})
	f := t.flow(name)
	if slices.Contains(t.out.Flows, f) {
		return f
	}
	next := *f
	next.Failing, next.Leases = slices.Clip(f.Failing), slices.Clone(f.Leases)
	if f.Outage != nil {
		next.Outage = new(*f.Outage)
	}
	t.out.Flows = append(t.out.Flows, &next)
	return &next
}

// slotKeys is what beginning a call in this slot reads.
func slotKeys(c *catalog.Catalog, slot string) []Key {
	switch here := c.Tool(slot); {
	case here == nil:
		return nil
	case here.Policy.Limits != tool.Limits{}:
		return []Key{{FlowLockKey, slot}}
	}
	return []Key{{FlowKey, slot}}
}

// mayLookUp reports whether there is a slot for a call, and the tool's limits allow one.
func (t *tx) mayLookUp(s spec) bool {
	return t.hasSlot(s) && t.flow(s.Name).Allowance(s.Limits, t.now).Calls > 0
}

// mayAttempt reports whether, besides, the tool is not stopped, or a probe is due.
func (t *tx) mayAttempt(s spec) bool {
	if !t.hasSlot(s) {
		return false
	}
	a := t.flow(s.Name).Allowance(s.Limits, t.now)
	return a.Calls > 0 && (!a.Stopped || a.Probe)
}
