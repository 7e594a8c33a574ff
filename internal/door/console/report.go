package console

import (
	"fmt"
	"slices"
	"strings"

	"github.com/semelhq/semel/intent"
)

// maxGroups is how many reasons a report gives before it lumps the rest together.
const maxGroups = 50

// A report is what a bulk action did, or would do.
type report struct {
	Action intent.Action
	DryRun bool
	// Acted and Skipped count the items. IDs has those acted on, packed.
	Acted, Skipped int
	IDs            string
	// InPlans says that one of those is a step or an undo, whose plan may then move.
	InPlans bool
	// SharesBudget says that a dry run would replay several, and that one of their tools has a budget.
	SharesBudget bool
	// Kinds counts those acted on, by tool and cause.
	Kinds   []*deadKind
	Groups  []*group
	Message string
	// Tool, Code and Limit are those of the dry run, and Next is the cursor of the dead letters beyond it, if there are any.
	Tool, Code, Limit, Next string
	// Address is that of a dry run, to which its form is posted.
	Address string
}

// A deadKind is the items of one tool that have one cause. An unreadable message has no tool, and an intent in doubt no cause.
type deadKind struct {
	Tool string
	Code intent.Code
	N    int
}

// A group is the items that met the same fate for the same reason.
type group struct {
	Action intent.Action
	Why    string
	IDs    []string
}

func newReport(v *visit, action intent.Action, result intent.BulkResult, next string) *report {
	r := &report{Action: action, Message: result.Message, Tool: v.param("tool"), Code: v.param("code"), Limit: v.param("limit"), Next: next}
	var acted []string
	for _, item := range result.Items {
		if item.Action != intent.Skip {
			acted = append(acted, item.ID)
			r.kindOf(item).N++
		}
		g := r.groupOf(item)
		g.IDs = append(g.IDs, item.ID)
	}
	r.Acted, r.Skipped, r.IDs = len(acted), len(result.Items)-len(acted), packIDs(acted...)
	r.InPlans = slices.ContainsFunc(acted, inPlan)
	return r
}

func (r *report) kindOf(item intent.BulkItem) *deadKind {
	if at := slices.IndexFunc(r.Kinds, func(k *deadKind) bool { return k.Tool == item.Tool && k.Code == item.Code }); at >= 0 {
		return r.Kinds[at]
	}
	r.Kinds = append(r.Kinds, &deadKind{Tool: item.Tool, Code: item.Code})
	return r.Kinds[len(r.Kinds)-1]
}

func (r *report) groupOf(item intent.BulkItem) *group {
	at := slices.IndexFunc(r.Groups, func(g *group) bool { return g.Action == item.Action && g.Why == item.Why })
	const others = "the rest, each for a reason of its own"
	switch {
	case at >= 0:
		return r.Groups[at]
	case len(r.Groups) >= maxGroups && item.Why != others:
		return r.groupOf(intent.BulkItem{Action: item.Action, Why: others})
	}
	r.Groups = append(r.Groups, &group{Action: item.Action, Why: item.Why})
	return r.Groups[len(r.Groups)-1]
}

func inPlan(id string) bool {
	return intent.Root(id) != id && !strings.HasPrefix(id, string(intent.CodeUnreadable)+"~")
}

// Digest names the selection, so that what was typed for one never fills the form of another.
func (r *report) Digest() string { return fmt.Sprintf("%.8x", hash(r.IDs)) }

// Verb is the action as a button says it.
func (r *report) Verb() string { return strings.ToUpper(string(r.Action[:1])) + string(r.Action[1:]) }

// Title says how many were, or would be, acted on.
func (r *report) Title() string {
	if r.DryRun {
		return "Dry run: " + number(r.Acted) + " would be " + string(r.Action) + "ed"
	}
	return r.Verb() + "ed " + number(r.Acted)
}
