package console_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/faulty"
)

func TestTheInboxHasWhatMyRolesMayDecide(t *testing.T) {
	s := newSite(t)
	s.held("older")
	s.overdue("late")
	s.provider.Script("letter", faulty.LoseReply)
	s.rest(intent.Intent{ID: "letter", Tool: "mail", Args: order("letter", 0)}, intent.Unknown)

	lead := s.as("lead")
	lead.open("/console").is(200, "late", "overdue", "older").lacks("letter").follow("All open").is(200, "late", "older", "letter")
	s.as("helpdesk").open("/console").is(200, "letter").lacks("late", "older")
	s.as("boss").open("/console").is(200, "late").lacks("older", "letter").
		follow("Approval").is(200, "and now admin too").press("Deny", "note", "too much").is(200, "Denied by boss", "too much")
	lead.open("/console").lacks("late").follow("Closed").is(200, "late", "Denied by boss")
	s.becomes("late", intent.Failed, 0, 0)

	for i := range 50 {
		get(s.bot.SubmitIntent(t.Context(), fmt.Appendf(nil, `{"id":"n%02d","tool":"pay","args":{"amount":%d}}`, i, 20000+i)))(t)
	}
	lead.open("/console").is(200, "older", "n00", "n48").lacks("n49").follow("Next page").is(200, "n49").lacks("n48").follow("First page").is(200, "older")
}

func TestAnApproval(t *testing.T) {
	s := newSite(t)
	address := "/console/cases/" + s.held("large")
	helpdesk := s.as("helpdesk")
	equal(t, "a button without the role", helpdesk.open(address).is(200, "It needs the role finance").find("button", "Approve"), nil)
	helpdesk.forge(address, "decision", "approve", "note", "fine").is(403, "helpdesk does not hold")

	form := s.as("lead").open(address).is(200, "support-bot", "amount", "48000", "broken frame", "Nothing has been sent", "Approve", "Deny")
	form.press("Approve", "note", " \r\n").is(400, "A note is required")
	form.press("Approve", "note", strings.Repeat("é", 2001)).is(400, "at most 2000", "ééé")
	s.becomes("large", intent.Held, 0, 0)

	stale := s.as("deputy").open(address)
	for range 2 { // a double click
		form.press("Approve", "note", "photos\r\nseen").is(200, "Approved by lead", "photos seen")
	}
	for _, label := range []string{"Approve", "Deny"} {
		stale.press(label, "note", "my own words").is(409, "already closed", "Approved by lead", "changed nothing", "my own words")
	}
	stale.press("Deny").is(409, "Approved by lead")
	s.becomes("large", intent.Succeeded, 1, 1)
	approvals := get(s.api.Explain(t.Context(), "large"))(t).Authorized.Approvals
	equal(t, "the approvals", fmt.Sprint(len(approvals), approvals[0].By, approvals[0].Note), "1leadphotos\nseen")

	overtaken := s.as("lead").open("/console/cases/" + s.held("unwanted"))
	form.open("/console/intents/unwanted").press("Cancel it", "note", "withdrawn").is(200, "It had no effect")
	overtaken.press("Approve", "note", "fine").is(409, "Closed by itself", "changed nothing")
	s.becomes("unwanted", intent.Failed, 0, 0)
	form.open("/console/cases/none").is(404, "There is no case")
}

func TestSettlingADoubt(t *testing.T) {
	s := newSite(t)
	lead := s.as("lead")
	form := lead.open("/console/cases/" + s.doubt("paid", faulty.LoseReply))
	form.is(200, "What is known", "Attempt 1 got no clear answer", "Whether the provider acted on attempt 1", "What to look for", s.provider.Ledger()[0].Key)
	form.press("It did not happen", "note", "seen", "reference", "rec_1").is(400, "only with happened")
	form.press("It happened", "note", "seen", "reference", "rec_1", "result", "rec_1").is(400, "is not JSON").
		press("It happened", "result", `{"n": 9007199254740993}`).is(200, "Settled as happened by lead", "seen")
	s.becomes("paid", intent.Succeeded, 1, 1)
	lead.open("/console/intents/paid").is(200, "It took effect", "Attempt 1 began, with the warrant first", "Attempt 1 ended as unknown",
		"lead states happened", "Became succeeded", "rec_1", "9007199254740993")

	lead.open("/console/cases/"+s.doubt("lost", faulty.LoseRequest)).press("It did not happen", "note", "not there").is(200, "Settled as not happened")
	s.becomes("lost", intent.Failed, 1, 0)
	lead.open("/console/cases/"+s.doubt("again", faulty.LoseRequest)).press("Send it again", "note", "not there", "new_key", "on").is(200, "under a new key")
	s.becomes("again", intent.Succeeded, 2, 1)
	lead.open("/console/intents/again").is(200, "lead states not_happened", "Attempt 2 began, with the warrant operator")
}

func TestAPlanShowsWhatStandsAndCanBeMoved(t *testing.T) {
	s := newSite(t)
	lead := s.as("lead")
	plan := lead.open("/console/cases/"+s.stall("one")).is(200, "refund", "its effect stands", "no such mailbox", "not begun", "The plan ends as failed").follow("Or resume")
	plan.press("Resume", "note", "corrected", "args", `{"order": `).is(400, "not JSON", "corrected").
		press("Resume", "args", `{"order": "mended"}`).is(200)
	s.becomes("one~close", intent.Succeeded, 0, 0)
	equal(t, "effects", fmt.Sprint(s.provider.Effects("one"), s.provider.Effects("mended"), s.provider.Effects("close-one")), "1 1 1")
	lead.open("/console/intents/one~refund").follow("one").is(200, "succeeded", "one~notify~2")

	s.stall("two")
	s.as("helpdesk").open("/console/plans/two").press("Undo it", "note", "no").is(403, "finance")
	lead.open("/console/plans/two").press("Undo it", "note", "called off").is(200)
	s.becomes("two~refund~undo", intent.Succeeded, 0, 0)
	lead.open("/console/plans/two").is(200, "undone", "Its undo").lacks("its effect stands")
	equal(t, "recharges", s.provider.Effects("back-two"), 1)
}

func TestAnUndoThatNeedsApprovalShowsTheOriginal(t *testing.T) {
	s := newSite(t)
	s.rest(intent.Intent{ID: "sofa", Tool: "pay", Args: order("sofa", 9000)}, intent.Succeeded)
	s.as("lead").open("/console/intents/sofa").press("Undo it", "note", "paid in error").is(200, "Its undo is sofa~undo held").
		follow("sofa~undo").follow("Open the case").is(200, "The effect that this undoes", "rec_1", "back-sofa", "the earlier effect stands").
		press("Approve", "note", "agreed").is(200, "Approved")
	s.becomes("sofa~undo", intent.Succeeded, 0, 0)
	equal(t, "recharges", s.provider.Effects("back-sofa"), 1)
}

func TestApprovingARepeatShowsTheDoubtThatItAddsTo(t *testing.T) {
	s := newSite(t)
	s.doubt("paid", faulty.LoseReply)
	repeat := s.rest(intent.Intent{ID: "second", Tool: "pay", Args: order("paid", 1500), RepeatOf: "paid"}, intent.Held)
	s.as("lead").open("/console/cases/"+repeat.Case.ID).is(200, "The earlier intent, which this repeats", "paid unknown", "It is a further effect")
}
