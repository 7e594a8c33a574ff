package view

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/record"
)

// AgentStatus is what Semel says about an agent.
func AgentStatus(a *record.Agent) *intent.AgentStatus {
	status := &intent.AgentStatus{Agent: a.Name}
	if a.Stop != nil {
		status.Stopped, status.Since, status.StoppedBy, status.Note = true, a.Since, a.Stop.By, a.Stop.Note
	}
	return status
}

// DescribeChanges words what an amendment does to some arguments.
func DescribeChanges(from, to *intent.Args, names []string) string {
	var changes []string
	for _, name := range record.BoundNames(names) {
		changes = append(changes, fmt.Sprintf("%q from %s to %s", name, showArg(from, name, 200), showArg(to, name, 200)))
	}
	return strings.Join(changes, ", ")
}

// mentionAmendment is the sentence that comes before the advice on an intent whose arguments a person has changed.
func mentionAmendment(it *record.Intent) string {
	var values []string
	for _, name := range it.Amendment.Differs {
		if _, has := it.Args.Value()[name]; has {
			name = fmt.Sprintf("%q to %s", name, showArg(it.Args, name, 60))
		}
		values = append(values, name)
	}
	return fmt.Sprintf("A person changed %s, so report that and not what you sent, and do not make up the difference. ", Clip(strings.Join(values, ", "), 500))
}

// IsOfEarlierArgs reports whether an approval was given before a person changed the arguments, and so no longer counts.
func IsOfEarlierArgs(e *intent.Explanation, approval intent.Approval) bool {
	return slices.ContainsFunc(e.History, func(h intent.Happening) bool {
		return record.NoteKind(h.Kind) == record.NoteAmended && record.IsDue(approval.Until, h.At)
	})
}

// Tally says how far a case that needs several people has come, as in "1 of 2 approvals (ann)". It is empty for any other case.
func Tally(c *intent.Case) string {
	if c.Approvers < 2 {
		return ""
	}
	tally := fmt.Sprintf("%d of %d approvals", len(c.ApprovedBy), c.Approvers)
	if len(c.ApprovedBy) == 0 {
		return tally
	}
	return fmt.Sprintf("%s (%s)", tally, strings.Join(c.ApprovedBy, ", "))
}

// DescribeRepair says what a repair did, as the rest of a sentence that begins with the repair.
func DescribeRepair(r intent.Repair) string {
	text := fmt.Sprintf("wrote back what the database had forgotten (intents: %d, plans: %d, cases: %d, tools: %d, agents: %d)", r.Intents, r.Plans, r.Cases, r.Tools, r.Agents)
	if r.Intents+r.Plans+r.Cases+r.Tools+r.Agents == 0 {
		text = "wrote nothing back"
	}
	if r.AcceptedBy != "" {
		text += fmt.Sprintf(". %s accepted a loss of commits, which put the unfinished intents and plans in doubt (%d)", r.AcceptedBy, r.Doubted)
	}
	return text
}

func showArg(args *intent.Args, name string, most int) string {
	value, has := args.Value()[name]
	if !has {
		return "none"
	}
	text, _ := json.Marshal(value) // It was decoded from JSON.
	return Clip(string(text), most)
}

// Duration writes 24h where Go writes 24h0m0s, and nothing for zero.
func Duration(d time.Duration) string {
	text := d.String()
	switch {
	case d == 0:
		return ""
	case d%time.Hour == 0:
		return strings.TrimSuffix(text, "0m0s")
	case d%time.Minute == 0:
		return strings.TrimSuffix(text, "0s")
	}
	return text
}
