package record

import (
	"slices"
	"time"
)

// Earliest is the first of the times that are set, or zero if none is.
func Earliest(times ...time.Time) (first time.Time) {
	for _, at := range times {
		if !at.IsZero() && (first.IsZero() || at.Before(first)) {
			first = at
		}
	}
	return first
}

// Latest is the last of the times.
func Latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }

// IsDue reports whether a timer is set and has run out.
func IsDue(at, now time.Time) bool { return !at.IsZero() && !at.After(now) }
