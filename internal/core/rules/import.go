package rules

import (
	"fmt"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/access"
	"github.com/semelhq/semel/internal/core/catalog"
)

// Import records another consumer's dead letter. That consumer may have made
// the effect, so the intent enters in doubt, unless the owner states otherwise.
// The answer is an [intent.BulkItem].
type Import struct {
	Agent  string
	Intent *intent.Intent
	Raw    []byte
	Actor  access.Actor
	// NotExecuted is the owner's statement that it had no effect, and Note how the owner knows.
	NotExecuted bool
	Note        string
	DryRun      bool
}

// Keys implements [Command].
func (c Import) Keys(cfg *catalog.Catalog) []Key {
	keys := append(vetKeys(cfg, newIntent(c.Agent, c.Intent, c.Raw)), Key{ClaimKey, c.Intent.ID})
	return append(keys, deadKeys(c.Intent.Tool)...)
}

func (c Import) step(t *tx) (any, error) {
	if intent.Root(c.Intent.ID) != c.Intent.ID {
		return nil, access.Refuse(access.Invalid, `the id %q holds "~", which is reserved for steps and undos; map it to another`, c.Intent.ID)
	}
	if err := c.checkNote(); err != nil {
		return nil, err
	}
	draft, s := newIntent(c.Agent, c.Intent, c.Raw), t.spec(c.Intent.Tool)
	item := intent.BulkItem{ID: draft.ID, Action: intent.Skip}
	t.need(Key{ClaimKey, draft.ID})
	earlier, taken := t.snap.Claims[draft.ID]
	switch {
	case t.unofferedFor(s, Forgotten):
		return nil, access.Refuse(access.Invalid, "there is no tool %q; declare it, or map to another", s.Name)
	case c.NotExecuted && !c.Actor.Holds(s.Owner.Role):
		return nil, access.Refuse(access.Forbidden, "only the role %q may state that %s was not executed", s.Owner.Role, s.Name)
	case !c.Actor.Operates(s.Owner):
		return nil, access.Refuse(access.Forbidden, "importing for %s needs the role %q", s.Name, access.OperatingRole(s.Owner))
	case taken:
		if conflict := earlier.Conflict(draft.claim(), draft.Args); conflict != nil {
			return nil, access.Refuse(access.Stale, "%s", conflict.Message)
		}
		item.Why = "it is already on record"
		return item, nil
	}
	item.Action, item.Why = intent.Import, "it enters as unknown, since the older consumer may have made the effect"
	if c.NotExecuted {
		item.Why = "it enters as dead, on the owner's word"
	}
	if !c.DryRun {
		c.record(t, t.create(draft))
	}
	return item, nil
}

func (c Import) checkNote() error {
	if c.NotExecuted && !c.DryRun {
		return access.CheckNote(c.Note) // it is the only evidence that there was no effect
	}
	return access.CheckOptionalNote(c.Note)
}

func (c Import) record(t *tx, it *Intent) {
	it.Begin(classifier.Attempt{Warrant: classifier.Imported, Began: t.now, Deadline: t.now, Ended: t.now, Answered: true})
	it.Renew()
	it.Words = "an older consumer gave up on it"
	t.note(it.ID, Note{Attempt: 1, Warrant: classifier.Imported, By: c.Actor.Name, Text: "an older consumer may have called the tool, with no key"})
	t.record(it.ID, c.Actor.Name, "%s", withNote("imported", c.Note))
	it.Unmarked = true
	if c.NotExecuted {
		it.Clear(classifier.ByOperator)
		t.note(it.ID, Note{Attempt: 1, Source: intent.FromOperator, Finding: string(intent.NotHappened), By: c.Actor.Name, Text: c.Note})
		t.die(it, &intent.Failure{Code: intent.CodeExhausted, Message: fmt.Sprintf("%s, and %s states that it was not executed; replay or discard it", it.Words, c.Actor.Name)})
		t.markImport(it)
		return
	}
	t.advance(it)
}

// markImport lets later intents find an import as their twin. That cannot wait
// for vetting, which may never come, so it calls on an executor that has the tool.
func (t *tx) markImport(it *Intent) {
	if !it.Unmarked || it.State.Final() {
		return
	}
	if s := t.spec(it.Tool); s.here != nil {
		_ = t.takeMarks(it, s.here) // vetting reports the error, before a real attempt
		it.Unmarked = false
	} else if !t.unofferedFor(s, Abandoned) {
		it.askAt(t.now)
	}
}
