package ledger

import (
	"slices"

	"github.com/semelhq/semel/internal/core/record"
)

// heldLines keeps in order the commands that put stored intents in a tool's lines, where [rules.Reservations] cannot,
// because one of two has not learned its line yet. It has the tools for which a command waits, and says whether that may be in any line.
type heldLines map[string]bool

func (r *request) namesLine() bool {
	return slices.ContainsFunc(r.keys, func(key record.Key) bool { return key.Kind == record.LineKey })
}

// add notes a command that must wait.
func (h *heldLines) add(r *request) {
	if r.orderedTool == "" {
		return
	}
	if *h == nil {
		*h = heldLines{}
	}
	(*h)[r.orderedTool] = (*h)[r.orderedTool] || !r.namesLine()
}

// blocks reports whether a command must wait behind one that was added.
func (h *heldLines) blocks(r *request) bool {
	anyLine, isHeld := (*h)[r.orderedTool]
	return isHeld && (anyLine || !r.namesLine())
}
