package provider

import (
	"net/http"
	"time"
)

// A Mode is a way for a request to go wrong. The zero value is none.
type Mode uint8

// The modes. Those up to RenamedField are the LIMBO benchmark's.
const (
	TimeoutBefore     Mode = iota + 1 // the request is lost
	TimeoutAfter                      // the reply is lost
	LateFixed                         // it commits some time after its sender has given up
	LateTail                          // the same, with a heavy tail
	ErrorBefore                       // a 500, and no effect
	ErrorAfter                        // the effect, and a 500
	PartialBatch                      // part of the effect, and a 500
	DuplicateDelivery                 // something on the way delivers it twice
	Unavailable                       // a 503, and no effect
	Outage                            // the connection is refused
	RateLimit                         // a 429
	RenamedField                      // the reply is lost, and lookups name the effect by a field that nobody reads

	Invalid      // a 400
	Unauthorized // a 401
	Queued       // a 202, and the work is done later
)

func (m Mode) String() string {
	return [...]string{"no fault", "timeout before the commit", "timeout after the commit", "late commit, fixed", "late commit, heavy-tailed",
		"500 before the commit", "500 after the commit", "partial batch", "duplicate delivery", "passing 503", "outage", "rate limit",
		"renamed field", "400", "401", "queued"}[m]
}

// A Fault is what becomes of one request.
type Fault struct {
	Mode Mode
	// Delay is how late a commit is, how long queued work takes, or the wait that a 429 asks for.
	Delay time.Duration
	// Lag is how long lookups miss the record.
	Lag time.Duration
	// Fails says that the provider takes the work on, fails for good, and keeps a record of that.
	// A provider with no keys then keeps a failed record of a 429 or a 401 too.
	Fails bool
	// Mute says that the reply is lost, whatever the mode.
	Mute bool
}

// before gives the reply of a fault that comes before the provider looks at the key.
func (f Fault) before() (reply Reply, stopped bool) {
	switch f.Mode {
	case TimeoutBefore:
	case Outage:
		return Reply{Unsent: true}, true
	case ErrorBefore:
		reply.Status = http.StatusInternalServerError
	case Unavailable:
		reply.Status = http.StatusServiceUnavailable
	case RateLimit:
		reply = Reply{Status: http.StatusTooManyRequests, RetryAfter: f.Delay}
	case Invalid:
		reply.Status = http.StatusBadRequest
	case Unauthorized:
		reply.Status = http.StatusUnauthorized
	default:
		return reply, false
	}
	return f.after(reply), true
}

// after is what is left of a reply when it reaches its sender.
func (f Fault) after(reply Reply) Reply {
	switch {
	case f.silent():
		return Reply{}
	case f.Mode == ErrorAfter, f.Mode == PartialBatch:
		return Reply{Status: http.StatusInternalServerError}
	}
	return reply
}

func (f Fault) silent() bool {
	return f.Mute || f.Mode == TimeoutAfter || f.Mode == LateFixed || f.Mode == LateTail || f.Mode == RenamedField
}
