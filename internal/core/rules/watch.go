package rules

import (
	"time"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/tool"
)

// recheckFor is how long a lookup is tried again, if it cannot tell whether a restore has undone an effect.
const recheckFor = time.Hour

// keepWatch goes on looking up an intent that was once in doubt, after it has ended or died. A wrong
// settles_within or a wrong statement by an operator makes an effect that nothing else would notice.
func (t *tx) keepWatch(it *record.Intent) {
	if !it.State.Final() && it.State != intent.Dead {
		it.Watch = record.Watch{}
		return
	}
	isNew := it.Watch == record.Watch{} && it.WasInDoubt() && !it.OnlyRead() && it.Erased == nil
	if !isNew && it.Watch.Next.IsZero() {
		return
	}
	s := t.spec(it.Tool)
	pace := s.Contract.Lookup
	if pace == nil || t.isAbandoned(s) {
		it.Watch.Next = time.Time{}
		return
	}
	if isNew && pace.Watch > 0 {
		it.Watch = record.Watch{Since: t.now, Until: t.now.Add(pace.Watch), Next: t.now.Add(min(pace.Every, pace.Watch))}
	}
	if t.due(it.Watch.Next) && t.canLookUpNow(s) {
		t.startLookup(it, s)
		it.Watch.Next = it.Watch.After(t.now, pace.Every)
	}
	if !it.Watch.Next.IsZero() {
		setAskAt(it, it.Watch.Next)
	}
}

// paceWatch lets the answer to a lookup put off the next one of a watch, or end the watch.
func (t *tx) paceWatch(it *record.Intent, answer tool.Answer, pace *classifier.Lookup) {
	notBefore := t.now.Add(min(answer.RetryAfter, classifier.MaxRetryAfter))
	switch {
	case it.Watch.Next.IsZero():
	case pace != nil && pace.Transactional && answer.Finding != classifier.Inconclusive: // A receipt does not come late.
		t.edit(it).Watch.Next = time.Time{}
	case answer.RetryAfter > 0 && notBefore.After(it.Watch.Next):
		t.edit(it).Watch.Next = notBefore
	}
}

// Recheck has an intent of a transactional tool looked up, if it has succeeded. It is for one that a
// repair is about to write back, since the database that forgot it may be the one that its effect was in.
func Recheck(it *record.Intent, now time.Time) {
	if it.State == intent.Succeeded && !it.OnlyRead() && (it.Erased == nil || it.Erased.ReceiptKey != "") {
		it.Watch = record.Watch{Since: now, Until: now.Add(recheckFor), Next: now}
		setAskAt(it, now)
	}
}
