package rules

import (
	"slices"
	"time"

	"github.com/semelhq/semel/dedupe"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/tool"
)

// overwrites reports whether a tool's provider hints that each call sets a state, which the next may set again.
// After "off", "on" and "off", the third call is a duplicate of the first, and yet the state is "on".
// The hint changes only what such a duplicate is told. It never warrants a call.
func overwrites(local *tool.Tool) bool {
	if local == nil || !canHaveTwins(local) {
		return false
	}
	driver, ok := local.Driver.(interface{ Overwrites() bool })
	return ok && driver.Overwrites()
}

// recordOverwrite lets the duplicates of a tool's earlier calls find one that has taken effect by a time, or may have.
func (t *tx) recordOverwrite(it *record.Intent, at time.Time) {
	if local := t.catalog.Tool(it.Tool); overwrites(local) {
		it.OverwroteAt = at
		it.OverwroteUntil = at.Add(max(local.Policy.Twins.Within, it.RepeatWithin))
	}
}

// mayBeOverwritten reports whether another call of a twin's tool may have taken effect since the twin's last attempt began.
// The twin's own effect may have come at once, though its reply, a lookup or a person told of it much later.
func (t *tx) mayBeOverwritten(twin *record.Intent) bool {
	hinted := !twin.OverwroteAt.IsZero() || overwrites(t.catalog.Tool(twin.Tool))
	if !hinted || twin.State != intent.Succeeded || len(twin.Attempts) == 0 {
		return false
	}
	began := twin.LastAttempt().Began
	return slices.ContainsFunc(t.holders(record.OverwroteMark(twin.Tool)), func(h dedupe.Holder) bool {
		return h.Intent != twin.ID && h.Since.After(began)
	})
}
