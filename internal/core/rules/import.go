package rules

import (
	"slices"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/dedupe"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/access"
	"github.com/semelhq/semel/internal/core/catalog"
	"github.com/semelhq/semel/internal/core/record"
)

// Import records another consumer's dead letter. That consumer may have made
// the effect, so the intent enters in doubt, unless the owner states otherwise.
type Import struct {
	Agent  string
	Intent *intent.Intent
	Raw    []byte
	Actor  access.Actor
	// NotExecuted is the owner's statement that it had no effect, and Note says how the owner knows.
	NotExecuted bool
	Note        string
	DryRun      bool
}

// Keys implements [Request].
func (c Import) Keys(cat *catalog.Catalog) []record.Key {
	draft := newDraft(c.Agent, c.Intent, c.Raw)
	vetting := newVetting(cat, draft)
	draft.Request, draft.Marks = vetting.request, vetting.twinMarks
	return slices.Concat(vetting.keys, inQuestionKeys(draft), []record.Key{record.ClaimKey.Of(c.Intent.ID)}, deadKeys(c.Intent.Tool))
}

func (c Import) answer(t *tx) (intent.BulkItem, error) {
	if err := c.check(t); err != nil {
		return intent.BulkItem{}, err
	}
	draft := newDraft(c.Agent, c.Intent, c.Raw)
	t.need(record.ClaimKey.Of(draft.ID))
	if earlier := t.snap.Claims.Get(draft.ID); earlier != nil {
		if conflict := earlier.Conflict(draft.Claim(), draft.Args); conflict != nil {
			return intent.BulkItem{}, access.Refuse(access.Stale, "%s", conflict.Message)
		}
		return intent.BulkItem{ID: draft.ID, Action: intent.Skip, Why: "it is already on record"}, nil
	}
	item := intent.BulkItem{ID: draft.ID, Action: intent.Import, Why: "it enters as unknown, since the older consumer may have made the effect"}
	if c.NotExecuted {
		item.Why = "it enters as dead, on the owner's word"
	}
	if !c.DryRun {
		it := t.create(draft)
		t.auditIntent(c.Actor, string(intent.Import), it, c.Note, item.Why)
		c.recordHistory(t, it)
	}
	return item, nil
}

func (c Import) check(t *tx) error {
	if intent.Root(c.Intent.ID) != c.Intent.ID {
		return access.Refuse(access.Invalid, `the id %q holds "~", which is reserved for steps and undos; map it to another`, c.Intent.ID)
	}
	checkNote := access.CheckOptionalNote
	if c.NotExecuted && !c.DryRun { // The note is then the only evidence that there was no effect.
		checkNote = access.CheckNote
	}
	if err := checkNote(c.Note); err != nil {
		return err
	}
	switch s := t.spec(c.Intent.Tool); {
	case t.isForgotten(s):
		return access.Refuse(access.Invalid, "there is no tool %q; declare it, or map to another", s.Name)
	case c.NotExecuted && !c.Actor.On(s.Name).Holds(s.Owner.Role):
		return access.Refuse(access.Forbidden, "only the role %q may state that %s was not executed", s.Owner.Role, s.Name)
	case !c.Actor.On(s.Name).Operates(s.Owner):
		return access.Refuse(access.Forbidden, "importing for %s needs the role %q", s.Name, access.OperatingRole(s.Owner))
	}
	return nil
}

// recordHistory counts whatever the older consumer did as the intent's first attempt.
func (c Import) recordHistory(t *tx, it *record.Intent) {
	it.Begin(classifier.Attempt{Warrant: classifier.Imported, Began: t.now, Deadline: t.now, Ended: t.now, Answered: true})
	it.Renew()
	it.LastProviderMessage = "an older consumer gave up on it"
	it.Unmarked = true
	t.note(it.ID, record.Note{Attempt: 1, Warrant: classifier.Imported, By: c.Actor.Name, Text: "an older consumer may have called the tool, with no key"})
	t.note(it.ID, record.Note{Kind: record.NoteImported, By: c.Actor.Name, Remark: c.Note})
	if c.NotExecuted {
		it.Clear(classifier.ByOperator)
		t.note(it.ID, record.Note{Attempt: 1, Source: intent.FromOperator, Finding: string(intent.NotHappened), By: c.Actor.Name, Text: c.Note})
		t.makeDead(it, failure(intent.CodeExhausted, "%s, and %s states that it was not executed; replay or discard it", it.LastProviderMessage, c.Actor.Name))
	}
	t.advance(it)
}

// askForImportsMarks schedules a tick on an executor that has the tool, if an import has no marks yet.
// Later intents must find it as their twin, and its vetting may never come.
func (t *tx) askForImportsMarks(it *record.Intent) {
	if it.Unmarked && !it.State.Final() && !t.isAbandoned(t.spec(it.Tool)) {
		setAskAt(it, t.now)
	}
}

// unmarkedImportKeys load the imports that may be twins of a tool's calls, and have no marks yet.
func unmarkedImportKeys(cat *catalog.Catalog, name string) (keys []record.Key) {
	if local := cat.Tool(name); local == nil || !canHaveTwins(local) {
		return nil
	}
	for _, member := range cat.Group(name) {
		keys = append(keys, record.ImportsKey.OfMark(record.UnmarkedImportMark(member)))
	}
	return keys
}

// findUnmarkedImport returns one of the imports that unmarkedImportKeys load, or nil if there is none.
func (t *tx) findUnmarkedImport(name string) *dedupe.Holder {
	for _, key := range unmarkedImportKeys(t.catalog, name) {
		t.need(key)
		if holders := t.loadedHolders(key.Mark(), t.now); len(holders) > 0 {
			return &holders[0]
		}
		if _, cut := t.snap.CutShort(key.Mark()); cut {
			panic(missingKeys{key}) // Earlier steps of the batch have marked all that were loaded, and there are more.
		}
	}
	return nil
}

// markImport gives an import its marks, on behalf of an intent that cannot be judged without them.
func (t *tx) markImport(h dedupe.Holder) {
	found := t.intent(h.Intent)
	if found == nil || !found.Unmarked || found.State == intent.Failed || found.State == intent.Duplicate {
		// A version that does not know this mark has moved the import on, and left the mark behind.
		t.out.Marks = append(t.out.Marks, record.MarkChange{Holder: h, Released: true})
		return
	}
	succeededBy := found.Updated
	it := t.edit(found)
	t.identify(it, t.catalog.Tool(it.Tool))
	if it.State == intent.Succeeded && len(it.Marks) > 0 {
		it.TwinUntil = succeededBy.Add(it.TwinFor)
	}
}
