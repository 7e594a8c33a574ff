package rules

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"

	"github.com/semelhq/semel/dedupe"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/access"
	"github.com/semelhq/semel/internal/core/catalog"
	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/internal/core/view"
)

// These bound an entry of the audit trail, in bytes. Any note that an operator may write fits.
const (
	maxActNote   = 8 << 10
	maxActDetail = 2 << 10
)

// audit adds an entry to the audit trail, in the step's own commit, unless the actor is an agent.
// Call it where the command is sure to change something. It fills in the id, the time and the operator.
func (t *tx) audit(by access.Actor, act intent.Act, about ...dedupe.Mark) {
	if !by.Operator {
		return
	}
	// Steps on one subject hold one lock, so no two of them have the same time. The count orders the entries of one step.
	unique := sha256.Sum256(fmt.Appendf(nil, "%d %q %q %q", t.now.UnixMicro(), by.Name, act.Action, act.Subject))
	act.ID = fmt.Sprintf("act-%02x%.10x", len(t.out.Acts.All()), unique[:])
	act.Operator = by.Name
	t.putAct(record.Act{Act: act, About: about})
}

func (t *tx) putAct(act record.Act) *record.Act {
	act.At = t.now
	act.Note = view.Clip(strings.ReplaceAll(act.Note, "\x00", ""), maxActNote)
	act.Detail = view.Clip(strings.ReplaceAll(act.Detail, "\x00", ""), maxActDetail)
	t.out.Acts.Put(&act)
	return &act
}

// auditIntent records what an operator did to an intent. The detail must hold no argument's value.
func (t *tx) auditIntent(by access.Actor, action string, it *record.Intent, note, detail string) {
	t.audit(by, intent.Act{Action: action, Subject: it.ID, Agent: it.Agent, Tool: it.Tool, Note: note, Detail: detail}, it.AboutMarks()...)
}

// auditPlan records what an operator did to a plan. The entry has the tool of the step that the plan has come to, and is about all that its steps are.
func (t *tx) auditPlan(by access.Actor, action string, p *record.Plan, note, detail string) {
	act := intent.Act{Action: action, Subject: p.ID, Agent: p.Agent, Tool: p.Spec.Steps[0].Tool, Note: note, Detail: detail}
	var about []dedupe.Mark
	for _, step := range record.ReadProgress(p, t.intent).Latest {
		if step != nil {
			act.Tool = step.Tool
			about = append(about, step.AboutMarks()...)
		}
	}
	t.audit(by, act, about...)
}

// auditDecision records a decision on a case.
func (t *tx) auditDecision(by access.Actor, c *record.Case, d intent.Decision) {
	action, detail := string(d.Decision), fmt.Sprintf("%s (%s)", c.ID, c.Kind)
	if d.Retry {
		detail += ", to be tried again"
	}
	if d.NewKey {
		detail += " with a new key"
	}
	switch {
	case c.Topic != "":
		t.audit(by, intent.Act{Action: action, Subject: c.Subject, Agent: c.Agent, Tool: c.Tool, Note: d.Note, Detail: detail})
	case c.Kind == intent.CaseStalledPlan:
		t.auditPlan(by, action, t.plan(c.Subject), d.Note, detail)
	default:
		t.auditIntent(by, action, t.intent(c.Subject), d.Note, detail)
	}
}

// audit records a replay, a discard or a recovery. Call it before the intent changes.
func (r Revisit) audit(t *tx, it *record.Intent) {
	detail := "it was " + string(it.State)
	if r.NewKey {
		detail += "; with a new key"
	}
	if r.Force {
		detail += "; forced"
	}
	t.auditIntent(r.Actor, string(r.Action), it, r.Note, detail)
}

// RecordAct adds something that happened outside the ledger to the audit trail. The step sets its time.
//
// The caller gives the ID, such as "act-" and a random text. An id is recorded once, which makes the
// request safe to repeat. The answer is the entry that stands under that id.
type RecordAct struct{ record.Act }

// Keys implements [Request].
func (r RecordAct) Keys(*catalog.Catalog) []record.Key { return []record.Key{record.ActKey.Of(r.ID)} }

func (r RecordAct) answer(t *tx) (intent.Act, error) {
	if intent.CheckID(r.ID) != nil || r.Action == "" {
		return intent.Act{}, errors.New("an entry of the audit trail needs an id and an action")
	}
	t.need(record.ActKey.Of(r.ID))
	if earlier := t.snap.Acts.Get(r.ID); earlier != nil {
		return earlier.Act, nil
	}
	return t.putAct(r.Act).Act, nil
}
