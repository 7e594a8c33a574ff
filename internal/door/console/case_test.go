package console_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/wire"
	"github.com/semelhq/semel/internal/dev/faulty"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/door/apiclient"
)

func TestTheInboxHasWhatMyRolesMayDecide(t *testing.T) {
	s := newSite(t)
	s.held("older")
	s.overdue("late")
	s.Provider.Script("letter", faulty.LoseReply)
	s.rest(intent.Intent{ID: "letter", Tool: "mail", Args: order("letter", 0)}, intent.Unknown)

	lead := s.as("lead")
	lead.open("/console").is(200, "late", "overdue", "older").lacks("letter").follow("All open").is(200, "late", "older", "letter")
	s.as("helpdesk").open("/console").is(200, "letter").lacks("late", "older")
	s.as("boss").open("/console").is(200, "late").lacks("older", "letter").
		follow("Approval").is(200, "and now admin too").press("Deny", "note", "too much").is(200, "Denied by boss", "too much")
	lead.open("/console").lacks("late").follow("Closed").is(200, "late", "Denied by boss")
	s.becomes("late", intent.Failed, 0, 0)
	s.as("boss").open("/console").is(200, "other cases are open").lacks("Nothing waits")

	for i := range 50 {
		must.Get(s.bot.SubmitIntent(t.Context(), fmt.Appendf(nil, `{"id":"n%02d","tool":"pay","args":{"amount":%d}}`, i, 20000+i)))(t)
	}
	lead.open("/console").is(200, "older", "n00", "n48").lacks("n49").follow("Next page").is(200, "n49").lacks("n48").follow("First page").is(200, "older")
}

func TestAnApproval(t *testing.T) {
	s := newSite(t)
	address := "/console/cases/" + s.held("large")
	helpdesk := s.as("helpdesk")
	must.Equal(t, "a button without the role", helpdesk.open(address).is(200, "It needs the role finance").find("button", "Approve"), nil)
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
	approvals := must.Get(s.api.Explain(t.Context(), "large"))(t).Authorized.Approvals
	must.Equal(t, "the approvals", fmt.Sprint(len(approvals), approvals[0].By, approvals[0].Note), "1leadphotos\nseen")

	overtaken := s.as("lead").open("/console/cases/" + s.held("unwanted"))
	form.open("/console/intents/unwanted").press("Cancel it", "note", "withdrawn").is(200, "It had no effect")
	form.forge("/console/intents/large", "action", "cancel", "note", "my own words").is(409, "already ended", "my own words")
	overtaken.press("Approve", "note", "fine").is(409, "Closed by lead", "changed nothing", "the intent was canceled: withdrawn")
	s.becomes("unwanted", intent.Failed, 0, 0)
	form.open("/console/cases/none").is(404, "There is no case")
}

func TestSettlingADoubt(t *testing.T) {
	s := newSite(t)
	lead := s.as("lead")
	form := lead.open("/console/cases/" + s.doubt("paid", faulty.LoseReply))
	form.is(200, "What is known", "Attempt 1 got no clear answer", "Whether the provider acted on attempt 1", "What to look for", s.Provider.Ledger()[0].Key)
	form.press("It did not happen", "note", "seen", "reference", "rec_1").is(400, `only with "It happened"`)
	form.press("It happened", "note", "seen", "new_key", "on").is(400, `only with "Send it again"`)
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

func TestAnUndoThatNeedsApprovalShowsTheOriginal(t *testing.T) {
	s := newSite(t)
	s.rest(intent.Intent{ID: "sofa", Tool: "pay", Args: order("sofa", 9000)}, intent.Succeeded)
	stale := s.as("deputy").open("/console/intents/sofa")
	s.as("lead").open("/console/intents/sofa").press("Undo it", "note", "paid in error").is(200, "Its undo is sofa~undo held").
		follow("sofa~undo").follow("Open the case").is(200, "The effect that this undoes", "rec_1", "What the undo asks for", "back-sofa", "lead asked for this undo. paid in error", "the earlier effect stands").
		press("Approve", "note", "agreed").is(200, "Approved")
	s.becomes("sofa~undo", intent.Succeeded, 0, 0)
	stale.press("Undo it", "note", "my own words").is(409, "already been asked for", "my own words")
	must.Equal(t, "recharges", s.Provider.Effects("back-sofa"), 1)
}

func TestApprovingARepeatShowsTheDoubtThatItAddsTo(t *testing.T) {
	s := newSite(t)
	s.doubt("paid", faulty.LoseReply)
	repeat := s.rest(intent.Intent{ID: "second", Tool: "pay", Args: order("paid", 1500), RepeatOf: "paid"}, intent.Held)
	s.as("lead").open("/console/cases/"+repeat.Case.ID).is(200, "says that it repeats this earlier intent", "paid unknown", "It is a further effect")
}

func TestADoubtSaysWhatMakesItDifferent(t *testing.T) {
	s := newSite(t)
	lead := s.as("lead")
	caseOf := func(id string) *page { return lead.open("/console/cases/" + s.view(id).Case.ID) }

	s.rest(intent.Intent{ID: "slow", Tool: "transfer"}, intent.Pending)
	caseOf("slow").is(200, "It can still take effect", "Send it again The provider has accepted it, so first make sure")

	s.doubt("unwanted", faulty.LoseReply)
	lead.open("/console/intents/unwanted").press("Cancel it", "note", "withdrawn").is(200)
	caseOf("unwanted").is(200, "It has been canceled", "lead canceled it at", "withdrawn", "It did not happen", "It cannot be sent again").lacks("Send it again")

	must.Get(s.api.Import(t.Context(), wire.Import{Messages: []wire.ImportMessage{{Agent: "support-bot", Intent: `{"id":"old","tool":"pay","args":{"amount":1}}`}}}))(t)
	caseOf("old").is(200, "Imported at", "When the older consumer made its calls", "Attempt 1at any time before")

	const claim = "a lookup found no trace of it"
	s.doubt("paid", faulty.AnswerAfter(500, claim))
	shown := caseOf("paid")
	inOrder(t, textOf(shown.need("q", "")), claim)
	must.Equal(t, "Semel's own words", textOf(shown.need("li", "Attempt 1").FirstChild), "Attempt 1 got no clear answer.")
}

func TestClosedCasesLeadOnAndAreListedInOrderOfClosing(t *testing.T) {
	s := newSite(t)
	first, second, third := s.held("first"), s.held("second"), s.held("third")
	lead := s.as("lead")
	lead.open("/console/tools").press("Pause pay", "note", "the bank is closed").is(200)
	lead.open("/console/cases/"+third).is(200, "Deny This call is never made. The agent will read your note").press("Deny", "note", "no").is(200)
	lead.open("/console/cases/"+first).is(200, "paused by lead", "The call waits").press("Approve", "note", "fine").
		is(200, "Approved by lead", "has not taken effect", "paused by lead", "the bank is closed").follow("Next in your inbox").is(200, second)
	must.Get(s.bot.Cancel(t.Context(), "second", "asked twice"))(t)
	lead.open("/console?show=closed").is(200, "second Closed by support-bot", "first Approved by lead", "third Denied by lead")
	lead.open("/console/tools").press("Resume pay", "note", "open again").is(200)

	s.kill("dead")
	letters := must.Get(s.api.Cases(t.Context(), apiclient.Filter{}))(t).Items[0].ID
	s.as("helpdesk").open("/console/intents/dead").is(200).lacks("Discard", "Dry run", "Cancel")
	stale := s.as("deputy").open("/console/intents/dead")
	lead.open("/console/intents/dead").press("Discard it", "note", "refunded by hand").is(200, "It had no effect", "lead canceled it at", "refunded by hand")
	stale.press("Discard it", "note", "my own words").is(409, "It is failed, not dead", "my own words")
	s.becomes("dead", intent.Failed, 1, 0)
	s.kill("later")
	lead.open("/console/cases/"+letters).is(200, "Closed by lead").follow("Open that case").is(200, `The first was "later"`)

	stalled := s.stall("plan")
	must.Get(s.api.ResumePlan(t.Context(), "plan", intent.Resume{Replaces: "plan~notify", Args: order("mended", 0), Note: "a typing error"}))(t)
	lead.open("/console/cases/"+stalled).is(200, "Closed by lead", "the plan was resumed: a typing error")
}

func TestANoteKeepsItsLinesAndEmoji(t *testing.T) {
	s := newSite(t)
	const plain = "seen\r\nagreed \u2764\ufe0f \U0001F469\U0001F3FD\u200d\U0001F4BB 1\ufe0f\u20e3 \U0001F3F4\U000E0067\U000E0062\U000E0073\U000E0063\U000E0074\U000E007F"
	const hidden = "a\u200db \U0001F469\u200d. \u2764\ufe0f\ufe0f \U0001F3F4\U000E0061\U000E007F c\ufe0f \r."
	lead := s.as("lead")
	for id, note := range map[string]string{"plain": plain, "hidden": hidden} {
		caseID := s.held(id)
		must.Get(s.api.Decide(t.Context(), caseID, intent.Decision{Decision: intent.Approve, Note: note}))(t)
		for _, path := range []string{"/console/cases/" + caseID, "/console/intents/" + id} {
			if shown := lead.open(path); id == "plain" {
				shown.is(200, strings.Join(strings.Fields(plain), " ")).lacks("[U+")
			} else {
				shown.is(200, "a[U+200D]b \U0001F469[U+200D]. \u2764\ufe0f[U+FE0F] \U0001F3F4[U+E0061][U+E007F] c[U+FE0F] [U+000D].")
			}
		}
	}
}
