package record

import (
	"math"
	"slices"
	"strings"
	"time"

	"github.com/semelhq/semel/tool"
)

// ReportWithin is how long past a call's deadline its executor has to report. After that the call counts as lost.
const ReportWithin = 2 * time.Second

// LimitsFlow names the flow that counts a tool's calls: its own, or its group's. No tool's name begins with a space.
func LimitsFlow(name string, limits tool.Limits) string {
	if limits.Group == "" {
		return name
	}
	return groupPrefix + limits.Group
}

const groupPrefix = " group "

// Group names the group of tools whose flow this is, or is empty if it is a tool's.
func (f *Flow) Group() string {
	if name, is := strings.CutPrefix(f.Tool, groupPrefix); is {
		return name
	}
	return ""
}

// A Flow is what the whole fleet shares about one tool: its pause, its breaker
// and its limits. They may delay a call, but never end or warrant one. A group
// of tools has a flow too, which only counts their calls.
//
// A step reads it with no lock, unless it will change it. So a tool with no
// limits and no failures costs one read a batch.
type Flow struct {
	Tool string `json:"tool"`
	// Version tells which of two copies is the later.
	Version int    `json:"version,omitempty"`
	Pause   *Pause `json:"pause,omitempty"`
	// Failing lists the different intents whose attempts have failed in a row.
	Failing []string `json:"failing,omitempty"`
	// Outage is set while the breaker is open.
	Outage *Outage `json:"outage,omitempty"`
	// Since is when the tool stopped. ReviewAt is when its owner will be told, if that is still to come.
	Since    time.Time `json:"since,omitzero"`
	ReviewAt time.Time `json:"review_at,omitzero"`
	// InFlight has the deadline of each call in flight, in microseconds.
	InFlight []int64 `json:"leases,omitempty"`
	RateCount
	Replays ReplayCount `json:"replays,omitzero"`

	unknown *unknownKeys
}

// A Pause says who paused a tool, and why.
type Pause struct {
	By   string `json:"by"`
	Note string `json:"note"`
}

// An Outage is an open breaker. A probe is an attempt that tests whether the provider works again.
type Outage struct {
	// ProbeAt is when the next probe is due, and Gap is the wait that led to it.
	ProbeAt time.Time     `json:"probe_at"`
	Gap     time.Duration `json:"gap"`
	// Probing is the deadline of the probe in flight, if there is one.
	Probing time.Time `json:"probing,omitzero"`
	// Probes counts them. Agent sent the latest, so the next should be another agent's.
	Probes int    `json:"probes,omitempty"`
	Agent  string `json:"agent,omitempty"`
}

// NextProbe is when another probe may begin.
func (o *Outage) NextProbe() time.Time {
	if o.Probing.IsZero() {
		return o.ProbeAt
	}
	return Latest(o.ProbeAt, o.Probing.Add(ReportWithin))
}

// Stopped reports whether the tool's intents wait, for an operator or for the breaker.
func (f *Flow) Stopped() bool { return f.Pause != nil || f.Outage != nil }

// Clone returns a copy that may be changed.
func (f *Flow) Clone() *Flow {
	c := *f
	c.Failing = slices.Clip(f.Failing)
	c.InFlight = slices.Clone(f.InFlight)
	if f.Outage != nil {
		c.Outage = new(*f.Outage)
	}
	return &c
}

// An Allowance is what a flow lets begin at one moment.
type Allowance struct {
	// Calls is how many attempts and lookups the limits allow.
	Calls int
	// Stopped says that none of them may be an attempt, unless Probe lets one be.
	Stopped, Probe bool
	// Next is when time alone will allow more, or zero.
	Next time.Time
}

// Allowance is what a tool's flow lets begin now. counted is the flow that [LimitsFlow] names.
func (f *Flow) Allowance(counted *Flow, limits tool.Limits, now time.Time) Allowance {
	a := Allowance{Calls: math.MaxInt, Stopped: f.Stopped()}
	if limits.Concurrency > 0 {
		a.Calls, a.Next = counted.freePlaces(limits.Concurrency, now)
	}
	if limits.Rate > 0 {
		free, next := counted.freeTurns(limits.Rate, now)
		a.Calls, a.Next = min(a.Calls, free), Latest(a.Next, next)
	}
	if f.Outage != nil && f.Pause == nil {
		a.Probe = IsDue(f.Outage.NextProbe(), now)
		if !a.Probe {
			a.Next = Earliest(a.Next, f.Outage.NextProbe())
		}
	}
	return a
}

// freePlaces is how many more calls may be in flight. If that is none, it also says when the first will count as lost.
func (f *Flow) freePlaces(concurrency int, now time.Time) (free int, next time.Time) {
	free = concurrency
	for _, deadline := range f.InFlight {
		if lost := lostAt(deadline); lost.After(now) {
			free--
			next = Earliest(next, lost)
		}
	}
	if free > 0 {
		return free, time.Time{}
	}
	return 0, next
}

func lostAt(deadline int64) time.Time { return time.UnixMicro(deadline).UTC().Add(ReportWithin) }

// BeginCall counts a call against the limits.
func (f *Flow) BeginCall(limits tool.Limits, deadline, now time.Time) {
	if limits.Concurrency > 0 {
		f.InFlight = slices.DeleteFunc(f.InFlight, func(other int64) bool { return IsDue(lostAt(other), now) })
		f.InFlight = append(f.InFlight, deadline.UnixMicro())
	}
	if limits.Rate > 0 {
		f.takeTurn(limits.Rate, now)
	}
}

// EndCall frees the place of the call with this deadline.
func (f *Flow) EndCall(deadline time.Time) {
	if i := slices.Index(f.InFlight, deadline.UnixMicro()); i >= 0 {
		f.InFlight = slices.Delete(f.InFlight, i, i+1)
	}
}

// plainFlow is a flow without its JSON methods.
type plainFlow Flow

// MarshalJSON gives the stored form.
func (f *Flow) MarshalJSON() ([]byte, error) { return encodeWith((*plainFlow)(f), f.unknown) }

// UnmarshalJSON reads the stored form.
func (f *Flow) UnmarshalJSON(data []byte) (err error) {
	f.unknown, err = decodeKeeping(data, (*plainFlow)(f))
	return err
}
