package rules

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/access"
	"github.com/semelhq/semel/internal/core/catalog"
	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/internal/core/wire"
	"github.com/semelhq/semel/tool"
)

// Reconcile applies all that a provider's export lists for one intent. Applying it again changes nothing.
type Reconcile struct {
	Tool, ID string
	// References has one entry for each row, which is empty if the row has no reference.
	References []string
	Actor      access.Actor
	Note       string
	DryRun     bool
}

// Keys implements [Request].
func (c Reconcile) Keys(cat *catalog.Catalog) []record.Key {
	return append(toolKeys(cat, c.Tool), intentKey(c.ID), record.ClaimKey.Of(c.ID))
}

// CheckReconciler refuses an actor who may not reconcile a tool that this role owns.
func CheckReconciler(actor access.Actor, role, note string, dryRun bool) error {
	if err := access.CheckOperator(actor); err != nil || dryRun {
		return err
	}
	if !actor.Holds(role) {
		return access.Refuse(access.Forbidden, "only the role %q may apply an export of this tool, and %s does not hold it; any operator may make a dry run", role, actor.Name)
	}
	return access.CheckNote(note)
}

func (c Reconcile) answer(t *tx) (intent.BulkItem, error) {
	if err := CheckReconciler(c.Actor.On(c.Tool), t.spec(c.Tool).Owner.Role, c.Note, c.DryRun); err != nil {
		return intent.BulkItem{}, err
	}
	listed := newListing(c.References)
	it := t.intent(c.ID)
	switch {
	case it == nil:
		return c.judgePruned(t, listed), nil
	case it.Tool != c.Tool:
		return c.notKnown(), nil
	case it.State.Final():
		return c.reconcileEnded(t, it, listed), nil
	case it.Running():
		return c.item(intent.Skip, "an attempt is under way, so it is left alone; reconcile again when that has ended"), nil
	}
	return c.reconcileUnfinished(t, it, listed), nil
}

func (c Reconcile) item(action intent.Action, why string) intent.BulkItem {
	return intent.BulkItem{ID: c.ID, Action: action, Why: why}
}

func (c Reconcile) notKnown() intent.BulkItem {
	return c.item(wire.NotKnown, "no intent of this tool has this id")
}

const agrees = "it succeeded, and the export lists one effect"

func (c Reconcile) judgePruned(t *tx, listed listing) intent.BulkItem {
	t.need(record.ClaimKey.Of(c.ID))
	claim := t.snap.Claims.Get(c.ID)
	if claim == nil || claim.Tool != c.Tool {
		return c.notKnown()
	}
	state, reference := intent.State(claim.FinalState), claim.ReadSummary().Reference
	if listed.objectionTo(state, reference) == nil {
		return c.item(wire.Agree, agrees)
	}
	return c.item(intent.Skip, listed.against(state, reference)+"; it has been pruned and gets no case, so check it at the provider")
}

func (c Reconcile) reconcileEnded(t *tx, it *record.Intent, listed listing) intent.BulkItem {
	o, why := listed.objectionTo(it.State, it.Reference), listed.against(it.State, it.Reference)
	switch {
	case o == nil && it.EffectIsGone:
		return c.item(intent.Skip, "the export lists its effect, but other evidence has shown that this does not stand; the export may be older")
	case o == nil:
		return c.item(wire.Agree, agrees)
	case unlessReported(it, o) == nil:
		return c.item(intent.Skip, why+"; its owner has been told")
	}
	if !c.DryRun {
		it = t.edit(it)
		c.noteEffect(t, it)
		t.object(it, o)
		t.advance(it)
	}
	return c.item(wire.Contradict, why)
}

// reconcileUnfinished ends an intent as succeeded even if it was thought to have had no effect, so that it is never sent again.
func (c Reconcile) reconcileUnfinished(t *tx, it *record.Intent, listed listing) intent.BulkItem {
	inDoubt := it.State == intent.Unknown || it.State == intent.Pending
	reference := it.Reference
	if len(listed.references) > 0 && !slices.Contains(listed.references, reference) {
		reference = listed.references[0]
	}
	surplus := cmp.Or(listed.objectionTo(intent.Succeeded, reference), objectionToPendingWork(it, reference))
	item := c.item(wire.Settle, fmt.Sprintf("it was %s, and the export lists its effect", it.State))
	if !inDoubt || surplus != nil {
		item = c.item(wire.Contradict, listed.against(it.State, "")+"; it ends as succeeded, and is never sent again")
	}
	if c.DryRun {
		return item
	}

	it = t.edit(it)
	c.noteEffect(t, it)
	c.closeOutcomeCase(t, it)
	if surplus != nil {
		t.object(it, surplus)
	} else if !inDoubt {
		t.contradict(it, listed.describe())
	}
	t.succeed(it, tool.Outcome{Reference: reference})
	t.advance(it)
	return item
}

func (c Reconcile) noteEffect(t *tx, it *record.Intent) {
	t.auditIntent(c.Actor, "reconcile", it, c.Note, newListing(c.References).against(it.State, it.Reference))
	t.note(it.ID, record.Note{Attempt: len(it.Attempts), Source: intent.FromOperator, Finding: string(intent.Happened), By: c.Actor.Name, Text: c.Note})
}

func (c Reconcile) closeOutcomeCase(t *tx, it *record.Intent) {
	at := slices.IndexFunc(it.Cases, func(open record.Case) bool { return open.Kind == intent.CaseUnknownOutcome })
	if at >= 0 {
		t.closeCase(it.Cases[at], intent.Closing{Decision: intent.Happened, By: c.Actor.Name, Note: c.Note})
		it.Cases = slices.Delete(it.Cases, at, at+1)
	}
}

// A listing is the effects that an export has for one intent.
type listing struct {
	// references are sorted, and rows that share one are one effect.
	references []string
	// unnamed counts the rows with no reference. Each is taken for an effect of its own.
	unnamed int
}

func newListing(references []string) listing {
	named := slices.DeleteFunc(slices.Clone(references), func(reference string) bool { return reference == "" })
	unnamed := len(references) - len(named)
	slices.Sort(named)
	return listing{references: slices.Compact(named), unnamed: unnamed}
}

func (l listing) count() int { return len(l.references) + l.unnamed }

// objectionTo is nil if an intent that has ended in this state, with this reference, accounts for all that is listed.
func (l listing) objectionTo(state intent.State, reference string) *objection {
	others := l.references
	if state == intent.Succeeded {
		others = slices.DeleteFunc(slices.Clone(others), func(other string) bool { return other == reference })
		if l.count() == 1 && (reference == "" || len(others) == 0) {
			return nil
		}
	}
	o := &objection{text: l.describe()}
	switch {
	case l.count() == 1 || len(others) == 1 && l.unnamed == 0:
		o.id = findingID(classifier.Found, cmp.Or(others...))
	case len(others) == 0:
		o.id = countID(l.count())
	default:
		o.id = fmt.Sprintf("export %.8x", sha256.Sum256(fmt.Appendf(nil, "%q %d", others, l.unnamed)))
	}
	if state == intent.Succeeded && l.count() == 1 {
		o.text += ", which is not the one on record" + mentionReference(reference)
	}
	return o
}

// describe words the listing for a case, with its first few references.
func (l listing) describe() string {
	const mostReferences = 3
	text := "the provider's export lists " + l.amount()
	for _, reference := range l.references[:min(len(l.references), mostReferences)] {
		text += mentionReference(reference)
	}
	return text
}

// against words the listing for a summary, which groups equal words and so needs them free of references.
func (l listing) against(state intent.State, reference string) string {
	if state == intent.Succeeded && l.count() == 1 && reference != "" {
		return "it succeeded with one reference, but the export lists an effect with another"
	}
	return fmt.Sprintf("it was %s, but the export lists %s", state, l.amount())
}

func (l listing) amount() string {
	switch {
	case l.count() == 1:
		return "an effect"
	case l.unnamed > 0:
		return fmt.Sprintf("%d rows for it, which for lack of references may be one effect listed twice", l.count())
	}
	return fmt.Sprintf("%d effects", l.count())
}
