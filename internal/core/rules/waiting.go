package rules

import (
	"slices"

	"github.com/semelhq/semel/dedupe"
	"github.com/semelhq/semel/intent"
)

// MaxWaiting is how many ready intents a [WaitingKey] loads, newest first.
const MaxWaiting = 32

// stoppedAt reports whether an intent would go, if only its tool were not stopped.
func (t *tx) stoppedAt(it *Intent) bool {
	return it.State == intent.Ready && !it.Unvetted && !it.NotBefore.After(t.now) && t.flow(it.Tool).Stopped()
}

// waitingTwins are the equal calls that are in question because their tool is
// stopped. They hold no mark for that, or a pause would have to rewrite them all.
func (t *tx) waitingTwins(it *Intent, keep func(dedupe.Holder) bool) (twins []dedupe.Holder) {
	if !t.flow(it.Tool).Stopped() {
		return nil
	}
	t.need(Key{WaitingKey, callOf(it.Fingerprint)})
	for _, other := range t.snap.Intents {
		if other.Fingerprint != it.Fingerprint || other.isUndo() {
			continue
		}
		if edited := t.editing(other.ID); edited != nil {
			other = edited
		}
		if h := (dedupe.Holder{Intent: other.ID, Since: latest(other.Created, other.Rank)}); keep(h) && t.stoppedAt(other) {
			twins = append(twins, h)
		}
	}
	slices.SortFunc(twins, newestFirst)
	return twins
}

// waitingAmong finds, among an intent's twins, those that wait on a stopped tool, which may be another than its own.
func (t *tx) waitingAmong(twins []dedupe.Holder) []dedupe.Holder {
	unfinished := slices.DeleteFunc(slices.Clone(twins), func(h dedupe.Holder) bool { return !h.Until.IsZero() })
	keys := make([]Key, len(unfinished))
	for i, h := range unfinished {
		keys[i] = intentKey(h.Intent)
	}
	t.need(keys...)
	return slices.DeleteFunc(unfinished, func(h dedupe.Holder) bool { return !t.stoppedAt(t.intent(h.Intent)) })
}
