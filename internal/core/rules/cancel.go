package rules

import (
	"github.com/semelhq/semel/internal/core/access"
	"github.com/semelhq/semel/internal/core/catalog"
)

// Cancel stops an intent's attempts. If none can have taken effect it fails;
// otherwise its outcome is still sought. The answer is its view.
type Cancel struct {
	ID    string
	Actor access.Actor
	Note  string
}

// Keys implements [Command].
func (c Cancel) Keys(*catalog.Catalog) []Key { return []Key{intentKey(c.ID)} }

func (c Cancel) step(t *tx) (any, error) {
	it, err := t.intentFor(c.Actor, c.ID, "cancel")
	if err != nil {
		return nil, err
	}
	if err := access.CheckOptionalNote(c.Note); err != nil {
		return nil, err
	}
	t.cancel(it, c.Actor.Name, c.Note)
	return t.viewAfterwards(c.ID), nil
}

func (t *tx) cancel(it *Intent, by, note string) {
	if it.State.Final() || it.Canceled {
		return
	}
	it = t.edit(it)
	it.Canceled = true
	t.record(it.ID, by, "%s", withNote("canceled", note))
	t.advance(it)
}

func (t *tx) viewAfterwards(id string) afterwards {
	return func() any { return t.view(t.intent(id)) }
}

func withNote(what, note string) string {
	if note == "" {
		return what
	}
	return what + ": " + note
}
