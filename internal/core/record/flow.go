package record

import (
	"math"
	"slices"
	"time"

	"github.com/semelhq/semel/tool"
)

const (
	// ReportWithin is how long past a call's deadline its executor has to report. After that the call counts as lost.
	ReportWithin = 2 * time.Second
	// catchUp is how far a rate's turns may fall behind and still be taken, since
	// no scheduler is punctual. Turns are spread wider by as much in each second,
	// so that no second holds more calls than the rate.
	catchUp = 40 * time.Millisecond
)

// A Flow is what the whole fleet shares about one tool: its pause, its breaker
// and its limits. They may delay a call, but never end or warrant one.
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
	// LastTurn is the latest call's place in the rate.
	LastTurn time.Time `json:"turn,omitzero"`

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

// Allowance is what the flow lets begin now.
func (f *Flow) Allowance(limits tool.Limits, now time.Time) Allowance {
	a := Allowance{Calls: math.MaxInt, Stopped: f.Stopped()}
	if limits.Concurrency > 0 {
		a.Calls, a.Next = f.freePlaces(limits.Concurrency, now)
	}
	if limits.Rate > 0 {
		if turn := f.nextTurn(limits, now); turn.After(now) {
			a.Calls = 0
			a.Next = Latest(a.Next, turn)
		} else {
			a.Calls = min(a.Calls, 1+int(now.Sub(turn)/turnGap(limits)))
		}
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

func turnGap(limits tool.Limits) time.Duration {
	gap := limits.Rate.Gap()
	return gap + gap/(time.Second/catchUp)
}

func (f *Flow) nextTurn(limits tool.Limits, now time.Time) time.Time {
	turn := f.LastTurn.Add(turnGap(limits))
	if now.Sub(turn) > time.Second {
		// An idle tool has nothing to catch up on. Its first call must also connect,
		// and so arrives closer to the others than it began.
		return now
	}
	return Latest(turn, now.Add(-catchUp))
}

// BeginCall counts a call against the limits.
func (f *Flow) BeginCall(limits tool.Limits, deadline, now time.Time) {
	if limits.Concurrency > 0 {
		f.InFlight = slices.DeleteFunc(f.InFlight, func(other int64) bool { return IsDue(lostAt(other), now) })
		f.InFlight = append(f.InFlight, deadline.UnixMicro())
	}
	if limits.Rate > 0 {
		f.LastTurn = f.nextTurn(limits, now)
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
