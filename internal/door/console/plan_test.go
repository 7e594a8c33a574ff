package console_test

import (
	"fmt"
	"testing"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/dev/faulty"
	"github.com/semelhq/semel/internal/dev/must"
)

func TestAPlanShowsWhatStandsAndCanBeMoved(t *testing.T) {
	s := newSite(t)
	lead := s.as("lead")
	plan := lead.open("/console/cases/"+s.stall("one")).is(200, "refund", "its effect stands", "no such mailbox", "not begun", "The plan ends as failed").follow("Or resume")
	plan.press("Resume", "note", "corrected", "args", `{"order": `).is(400, "not JSON", "corrected").
		press("Resume", "args", `[1]`).is(400, "must be a JSON object").
		press("Resume", "args", `{"order": "mended"}`).is(200)
	s.becomes("one~close", intent.Succeeded, 0, 0)
	must.Equal(t, "effects", fmt.Sprint(s.Provider.Effects("one"), s.Provider.Effects("mended"), s.Provider.Effects("close-one")), "1 1 1")
	lead.open("/console/intents/one~refund").follow("one").is(200, "succeeded", "one~notify~2",
		"History", "Recorded by support-bot", "Became stalled", "Resumed at one~notify by lead corrected", "Became succeeded")

	s.stall("two")
	s.as("helpdesk").open("/console/plans/two").is(200).lacks("Undo the plan", "Resume with").forge("/console/plans/two", "action", "undo", "note", "no").is(403, "finance")
	lead.open("/console/plans/two").press("Undo it", "note", "called off").is(200)
	s.becomes("two~refund~undo", intent.Succeeded, 0, 0)
	lead.open("/console/plans/two").is(200, "undone", "Its undo", "Asked to be undone by lead called off").lacks("its effect stands")
	must.Equal(t, "recharges", s.Provider.Effects("back-two"), 1)
}

func TestAStalledPlanShowsItsDeadUndoAndOffersTheReplay(t *testing.T) {
	s := newSite(t)
	s.Provider.Script("back-p", faulty.RefuseWith(401, `{"error":{"message":"the API key has expired"}}`, nil))
	s.stall("p")
	lead := s.as("lead")
	lead.open("/console/plans/p").press("Undo it", "note", "called off").is(200)
	s.becomes("p~refund~undo", intent.Dead, 0, 0)
	s.as("helpdesk").open("/console/plans/p").is(200, "Its undo", "the API key has expired").lacks("Dry run")
	lead.open("/console/plans/p").press("Dry run a replay").press("Replay 1", "note", "renewed").is(200, "Replayed 1")
	s.becomes("p~refund~undo", intent.Succeeded, 0, 0)
	must.Equal(t, "recharges", s.Provider.Effects("back-p"), 1)
}

func (s *site) plan(id, rest string) *intent.PlanView {
	s.T.Helper()
	must.Get(s.bot.SubmitPlan(s.T.Context(), fmt.Appendf(nil, `{"id": %q, %s}`, id, rest)))(s.T)
	return must.Get(s.bot.Plan(s.T.Context(), id, patience()))(s.T)
}

func TestAStepsCaseSaysWhatItsPlanWillDo(t *testing.T) {
	s := newSite(t)
	view := s.plan("p", `"on_failure": "undo", "steps": [{"name": "a", "tool": "pay", "args": {"order": "a", "amount": 4000}}, {"name": "b", "tool": "payout"}]`)
	s.as("lead").open("/console/cases/"+view.Case.ID).
		is(200, "The plan p", "its effect stands", "Approve", "goes on to any later steps", "Deny", "undoes its finished steps").press("Deny", "note", "no").is(200)
	s.becomes("p~a~undo", intent.Succeeded, 0, 0)
	must.Equal(t, "recharges", s.Provider.Effects("back-a"), 1)
}

func TestAResumeRunsOnlyWhatWasTypedForIt(t *testing.T) {
	s := newSite(t)
	s.Provider.Script("b", faulty.Refuse(422))
	s.Provider.Script("c", faulty.Refuse(422))
	s.plan("p", `"steps": [{"name": "a", "tool": "pay", "args": {"order": "a", "amount": 9000}},
		{"name": "b", "tool": "recharge", "args": {"order": "b"}, "from": {"amount": "a.amount"}}, {"name": "c", "tool": "pay", "args": {"order": "c", "amount": 5}}]`)
	form := s.as("lead").open("/console/plans/p")
	form.press("Resume", "note", "less", "args", `{"order": "b", "amount": 1000}`).is(400, `sets the argument "amount" from "a.amount"`)
	must.Equal(t, "requests", len(s.Provider.Requests("b")), 1)

	s.as("deputy").open("/console/plans/p").press("Resume", "note", "as it was").is(200)
	s.becomes("p~c", intent.Failed, 0, 0)
	_, next := form.press("Resume", "note", "too late", "args", `{"order": "other"}`).is(409, "already replaced", "too late", "other").form("Resume")
	must.Equal(t, "the next step's form", next.Get("note")+next.Get("args"), "{\n  \"order\": \"c\",\n  \"amount\": 5\n}")
	form.open("/console/intents/p~b~2").is(200, "What the corrected step asks for")
}

func TestADryRunSaysWhenAPlanWouldMove(t *testing.T) {
	s := newSite(t)
	s.kill("alone")
	s.unreadable("broken")
	const moves = "Some are steps or undos"
	lead := s.as("lead")
	lead.open("/console/dead").press("Dry run a replay").is(200, "1 would be replayed").lacks(moves)
	s.as("boss").open("/console/dead").press("Dry run a discard").is(200, "1 would be discarded").lacks(moves)
	s.Provider.Script("a", faulty.Refuse(401))
	s.plan("p", `"steps": [{"name": "a", "tool": "pay", "args": {"order": "a", "amount": 1}}]`)
	lead.open("/console/dead").press("Dry run a replay").is(200, "2 would be replayed", moves)
}

func TestAStepIsNotTriedAgainWithoutWordThatAnEarlierTryHappened(t *testing.T) {
	s := newControlledSite(t)
	s.Provider.Script("first", faulty.LoseReply)
	s.Provider.Script("second", faulty.Refuse(422))
	s.Provider.Script("third", faulty.Refuse(401))
	doubt := s.plan("p", `"steps": [{"name": "a", "tool": "wire", "args": {"order": "first"}}]`).Case.ID
	lead := s.as("lead")
	lead.open("/console/cases/"+doubt).press("It did not happen", "note", "not there").is(200)
	lead.open("/console/plans/p").press("Resume", "note", "another account", "args", `{"order": "second"}`).is(200)
	s.becomes("p~a~2", intent.Failed, 0, 0)

	const warning = "Evidence shows that p~a may have taken effect after all"
	stale := lead.open("/console/plans/p").lacks(warning)
	s.hook("p~a", "paid")
	refused := stale.press("Resume", "note", "once more", "args", `{"order": "third"}`).is(409, "Since your form was shown", warning)
	s.WantCounts("third", 0, 0)
	refused.press("Resume").is(200)
	s.becomes("p~a~3", intent.Dead, 0, 0)
	lead.open("/console/intents/p~a~3").is(200, warning)
}
