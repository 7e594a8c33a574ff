package dedupe

import (
	"fmt"
	"strings"

	"github.com/semelhq/semel/intent"
)

// A Claim is what an id stands for. It outlives pruning.
type Claim struct {
	ID, Agent, Run string
	// Tool is empty for a plan.
	Tool        string
	Fingerprint Fingerprint
	// FinalState is set once everything else has been pruned.
	FinalState string
}

// Conflict compares a later claim on the same id, and returns nil if it asks
// for the same thing. args are the later claim's, or nil for a plan. Another
// agent learns only that the id is not its own.
func (c Claim) Conflict(later Claim, args *intent.Args) *intent.Conflict {
	if later.Agent != c.Agent {
		return &intent.Conflict{ID: c.ID, Differs: []string{"agent"},
			Message: fmt.Sprintf("the id %q belongs to another agent; nothing was done, so choose another id", c.ID)}
	}
	var differs []string
	if later.Run != c.Run {
		differs = append(differs, "run")
	}
	switch {
	case later.Fingerprint == c.Fingerprint:
	case c.Tool == "" || later.Tool == "":
		differs = append(differs, "steps")
	default:
		if later.Tool != c.Tool {
			differs = append(differs, "tool")
		}
		if OfCall(c.Tool, args) != c.Fingerprint {
			differs = append(differs, "args")
		}
	}
	if differs == nil {
		return nil
	}
	return &intent.Conflict{ID: c.ID, Differs: differs, Message: fmt.Sprintf(
		"the id %q was first sent with different %s; the original stands and nothing more was done, so read its outcome before you ask for anything else",
		c.ID, strings.Join(differs, " and "))}
}
