package rules

import (
	"cmp"
	"fmt"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/access"
	"github.com/semelhq/semel/internal/core/catalog"
	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/tool"
)

// These commands belong to the repair of a database that may have forgotten commits. No other runs meanwhile.

const stoppedLedgerTopic = "ledger"

// LedgerStopped tells an admin why nothing commits.
type LedgerStopped struct{ Why string }

// Keys implements [Command].
func (LedgerStopped) Keys(*catalog.Catalog) []record.Key {
	return []record.Key{record.TopicKey.Of(stoppedLedgerTopic)}
}

func (s LedgerStopped) step(t *tx) error {
	summary := fmt.Sprintf("All calls are stopped, because %s. Commits may have been lost, so a call could repeat an effect. "+
		"If that cannot be mended, `semel restore accept` goes on, and puts all that is unfinished in doubt.", s.Why)
	if last := t.caseOnTopic(stoppedLedgerTopic); isOpen(last) {
		if last.Summary == summary {
			return nil
		}
		t.closeCase(*last, intent.Closing{Note: "calls are now stopped for another reason"})
	}
	byDefault := spec{}
	byDefault.Owner = tool.New("", nil).Policy.Owner
	c := t.newCase(intent.CaseLedgerStopped, t.catalog.Namespace(), "", byDefault)
	c.Topic, c.Summary = stoppedLedgerTopic, summary
	t.openCase(c)
	return nil
}

// LedgerRepaired announces a repair, unless it found nothing to do.
type LedgerRepaired struct{ Report intent.Repair }

// Keys implements [Command].
func (LedgerRepaired) Keys(cat *catalog.Catalog) []record.Key { return LedgerStopped{}.Keys(cat) }

func (r LedgerRepaired) step(t *tx) error {
	last := t.caseOnTopic(stoppedLedgerTopic)
	// A repair that was cut short after this commit is made again.
	recorded := last != nil && last.Closed != nil && last.Closed.By == r.Report.AcceptedBy && last.Closed.Note == r.Report.Note
	if r.Report.AcceptedBy != "" && !recorded {
		t.audit(access.Actor{Name: r.Report.AcceptedBy, Operator: true}, intent.Act{Action: "accept_restore", Subject: t.catalog.Namespace(),
			Note: r.Report.Note, Detail: fmt.Sprintf("unfinished intents and plans put in doubt: %d", r.Report.Doubted)})
	}
	if isOpen(last) {
		t.closeCase(*last, intent.Closing{By: r.Report.AcceptedBy, Note: cmp.Or(r.Report.Note, "the database has been compared with the witness")})
	}
	if r.Report != (intent.Repair{}) {
		t.emit(intent.EventLedgerRepaired, t.catalog.Namespace(), "", r.Report)
	}
	return nil
}

// Doubt puts an unfinished intent or plan in doubt, because an admin has accepted the loss of commits that may have run it.
type Doubt struct{ ID, By, Note string }

// Keys implements [Command].
func (d Doubt) Keys(*catalog.Catalog) []record.Key { return []record.Key{familyKey(d.ID)} }

func (d Doubt) step(t *tx) error {
	if p := t.plan(d.ID); p != nil && !p.Doubted {
		t.editPlan(p).Doubted = true
	}
	it := t.intent(d.ID)
	if it == nil || it.State.Final() {
		return nil
	}
	if n := len(it.Attempts); n > 0 && it.Attempts[n-1].Warrant == classifier.Forgotten && it.InDoubt() {
		return nil // A repair that was cut short has done this already.
	}
	it = t.edit(it)
	if it.Running() { // Its reply may yet come, and then counts as a late one.
		last := it.LastAttempt()
		last.Lost, last.Ended = true, record.Latest(t.now, last.Deadline)
	}
	t.addForgottenAttempt(it, d.By, d.Note)
	t.advance(it)
	return nil
}

// addForgottenAttempt counts whatever the lost commits did as one attempt in doubt.
func (t *tx) addForgottenAttempt(it *record.Intent, by, note string) {
	terms := classifier.Terms{Effect: t.spec(it.Tool).Contract.Effect}
	it.Begin(classifier.Attempt{Warrant: classifier.Forgotten, Terms: terms, Began: t.now, Deadline: t.now, Ended: t.now, Answered: true})
	it.Renew()
	it.Unmarked = it.Unvetted // Its twins must find it, though it may never be vetted.
	it.LastProviderMessage = "the database may have forgotten a call"
	text := "the database has lost commits, which may have called the tool"
	if note != "" {
		text += "; " + by + " accepted that: " + note
	}
	t.note(it.ID, record.Note{Attempt: len(it.Attempts), Warrant: classifier.Forgotten, By: by, Text: text})
}
