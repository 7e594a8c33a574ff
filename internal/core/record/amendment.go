package record

import (
	"slices"

	"github.com/semelhq/semel/dedupe"
	"github.com/semelhq/semel/intent"
)

// An Amendment says that people have changed an intent's arguments. The intent's Args are the
// present ones. Its Fingerprint and its Raw stay those of its agent, whose copies must still match them.
type Amendment struct {
	// Differs names the arguments that have been changed.
	Differs []string `json:"differs"`
	// Fingerprint is that of the present arguments, and AskedRequest is the [Intent.Request] of the agent's.
	Fingerprint  []byte      `json:"fingerprint"`
	AskedRequest dedupe.Mark `json:"asked_request,omitzero"`
	// MetUnder are the marks under which it had met its twins with earlier arguments.
	MetUnder []dedupe.Mark `json:"met_under,omitempty"`
	// Lapsed is how many of the intent's approvals were of earlier arguments.
	Lapsed int `json:"lapsed,omitempty"`
}

// CallFingerprint covers the tool and the arguments that an attempt would send.
func (it *Intent) CallFingerprint() dedupe.Fingerprint {
	if it.Amendment == nil {
		return it.Fingerprint
	}
	return dedupe.Fingerprint(it.Amendment.Fingerprint)
}

// PresentApprovals are those that were given for the present arguments.
func (it *Intent) PresentApprovals() []intent.Approval {
	if it.Amendment == nil {
		return it.Approvals
	}
	return it.Approvals[it.Amendment.Lapsed:]
}

// HasControlFacts reports whether the intent has facts that a control rests on. The first release drops the facts that
// it does not know, so the database refuses its writes to such an intent. This is stored in the column guarded.
func (it *Intent) HasControlFacts() bool {
	asksForMore := func(c Case) bool { return c.Approvers > 1 || c.Need != nil && c.Need.For == ForBudget }
	return it.Rewritten || len(it.Spends)+len(it.MayExceed) > 0 || slices.ContainsFunc(it.Cases, asksForMore)
}
