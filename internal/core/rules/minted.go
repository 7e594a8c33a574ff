package rules

import (
	"cmp"
	"slices"
	"time"

	"github.com/semelhq/semel/dedupe"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/access"
	"github.com/semelhq/semel/internal/core/catalog"
)

// A Minting is a mark by which calls with minted ids find an intent. It is
// held until the intent is final, and for some time after a success.
type Minting struct {
	Mark dedupe.Mark   `json:"mark"`
	For  time.Duration `json:"for"`
}

// Minted says that a door made up the intent's id, so that a second copy of the
// call would come under another. An equal call by the same agent, with a minted
// id, is then a twin until this one is final, and for repeatWithin after its success.
func (a *Admit) Minted(repeatWithin time.Duration) { a.draft.RepeatWithin = repeatWithin }

func (it *Intent) minted() bool { return it.RepeatWithin > 0 }

func mintedMark(it *Intent) dedupe.Mark {
	return dedupe.NewMark("minted", it.Agent, callOf(it.Fingerprint))
}

// minting is what an intent with a minted id asks of whichever intent stands for its effect.
func (it *Intent) minting(within time.Duration) Minting {
	if it.Waited {
		return Minting{mintedMark(it), max(it.RepeatWithin, within)}
	}
	return Minting{mintedMark(it), it.RepeatWithin}
}

func (it *Intent) findMinting(mark dedupe.Mark) int {
	return slices.IndexFunc(it.Mintings, func(m Minting) bool { return m.Mark == mark })
}

// keep adds a minting, or lengthens it.
func (t *tx) keep(it *Intent, m Minting) {
	switch i := it.findMinting(m.Mark); {
	case i < 0:
		it = t.edit(it)
		it.Mintings = append(slices.Clip(it.Mintings), m)
	case it.Mintings[i].For < m.For:
		it = t.edit(it)
		it.Mintings = slices.Clone(it.Mintings)
		it.Mintings[i] = m
	}
}

// bequeath lets the next copy of a duplicate's call find its twin, which may have
// come by another door and be a twin only while it is in question. A twin with
// other arguments is found by its same_effect key, and needs nothing.
func (t *tx) bequeath(it, twin *Intent) {
	if !it.minted() || twin.Fingerprint != it.Fingerprint {
		return
	}
	if twin.findMinting(mintedMark(it)) < 0 {
		if twin.State.Final() {
			return
		}
		twin = t.edit(twin)
		twin.Within = cmp.Or(twin.Within, it.Within)
	}
	t.keep(twin, it.minting(twin.Within))
}

// meetMinted ends an intent that awaits vetting as the duplicate of an equal call
// with a minted id. It needs no tool, so the twin cannot lapse while none is offered.
func (t *tx) meetMinted(it *Intent) bool {
	if !it.minted() || !it.Unvetted {
		return false
	}
	holders := t.holders(mintedMark(it), func(h dedupe.Holder) bool { return h.Intent != it.ID })
	if len(holders) == 0 {
		return false
	}
	if it.RepeatOf != "" {
		if named := t.intent(it.RepeatOf); named != nil && !latest(named.Created, named.Rank).Before(holders[0].Since) {
			return false // only the tool can tell whether that is its newest twin
		}
	}
	it = t.edit(it)
	it.clearTimers()
	t.duplicate(it, t.intent(holders[0].Intent))
	return true
}

// Waited records that a door tells an agent to wait for an intent with a minted
// id. The agent may come back much later, and call again, so the intent stays a
// twin for its tool's `within`. The answer is the view to give. If that no longer
// says to wait, nothing is lengthened.
type Waited struct {
	ID, Agent string
	// Told says that the answer has been given already, whatever has happened since.
	Told bool
}

// Keys implements [Command].
func (c Waited) Keys(*catalog.Catalog) []Key { return []Key{intentKey(c.ID)} }

func (c Waited) step(t *tx) (any, error) {
	it := t.intent(c.ID)
	if it == nil || it.Agent != c.Agent {
		return nil, access.Refuse(access.NotFound, "there is no intent %q", c.ID)
	}
	if it.State == intent.Ready && t.meetMinted(it) {
		it = t.intent(c.ID)
	}
	if it.minted() && !it.Waited && (c.Told || t.view(it).Next == intent.Wait) {
		it = t.edit(it)
		it.Waited = true
		t.record(it.ID, "", "its agent was told to wait")
		if twin := t.standIn(it); twin.findMinting(mintedMark(it)) >= 0 {
			t.keep(twin, it.minting(twin.Within))
		}
	}
	return t.viewAfterwards(c.ID), nil
}
