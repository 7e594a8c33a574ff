package rules

import (
	"github.com/semelhq/semel/intent"
)

// followersAtOnce bounds the locks that one tick takes.
const followersAtOnce = 16

// follow signs a duplicate up for its twin's next news, if any can come.
func (t *tx) follow(it, twin *Intent) {
	it.Follows = 0
	if twin.State.Final() {
		return
	}
	if twin.Round == 0 {
		twin = t.edit(twin)
		twin.Round = 1
	}
	it.Follows = twin.Round
}

// makeNews starts a new round when an intent that has followers ends, dies or is revived.
func (t *tx) makeNews(it *Intent, from intent.State) {
	if it.Round > 0 && (it.State.Final() || it.State == intent.Dead || from == intent.Dead) {
		it.Round++
		t.remindOfFollowers(it)
	}
}

func (it *Intent) hasNews() bool { return it.Told+1 < it.Round }

func (t *tx) remindOfFollowers(it *Intent) {
	if it.hasNews() {
		it.CheckAt = t.now
	}
}

// tellFollowers passes an intent's news to some of its duplicates. There may be
// any number, so the rest wait for the next tick.
func (t *tx) tellFollowers(it *Intent) {
	if !it.hasNews() {
		return
	}
	mark := followerMark(it.ID, it.Told+1)
	followers := t.holders(mark, nil)
	if len(followers) <= followersAtOnce && !t.snap.cut[mark] {
		it.Told++
	}
	followers = followers[:min(len(followers), followersAtOnce)]
	var keys []Key
	for _, h := range followers {
		keys = append(keys, intentKey(h.Intent))
	}
	t.need(keys...)
	for _, h := range followers {
		follower := t.edit(t.intent(h.Intent))
		twin := t.standIn(it)
		follower.SameAs = twin.ID
		t.follow(follower, twin)
		if twin.State.Final() {
			t.announce(follower)
		}
		t.movePlan(follower.ID)
	}
}

// standIn is the intent that stands for this one's effect. One that died before
// it was vetted can gain followers, and then turn out to be a duplicate itself.
func (t *tx) standIn(it *Intent) *Intent {
	for twin := t.twinOf(it); twin != nil; twin = t.twinOf(it) {
		it = twin
	}
	return it
}
