package rules

import (
	"slices"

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

// recordOverwrite lets the duplicates of a tool's earlier calls find one that has just succeeded.
func (t *tx) recordOverwrite(it *record.Intent) {
	if local := t.catalog.Tool(it.Tool); overwrites(local) {
		it.OverwroteAt = t.now
		it.OverwroteUntil = t.now.Add(max(local.Policy.Twins.Within, it.RepeatWithin))
	}
}

// mayBeOverwritten reports whether another call of a twin's tool has succeeded since the twin's last attempt ended.
// It goes by that and not by the twin's success, which a lookup or a person may have established much later.
func (t *tx) mayBeOverwritten(twin *record.Intent) bool {
	hinted := !twin.OverwroteAt.IsZero() || overwrites(t.catalog.Tool(twin.Tool))
	if !hinted || twin.State != intent.Succeeded || len(twin.Attempts) == 0 {
		return false
	}
	ended := twin.Attempts[len(twin.Attempts)-1].Ended
	return slices.ContainsFunc(t.holders(record.OverwroteMark(twin.Tool)), func(h dedupe.Holder) bool {
		return h.Intent != twin.ID && h.Since.After(ended)
	})
}
