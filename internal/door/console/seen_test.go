package console_test

import (
	"testing"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/dev/faulty"
	"github.com/semelhq/semel/internal/dev/must"
)

func TestAResumeLiftsOnlyTheStopThatItsPageShowed(t *testing.T) {
	s := newSite(t)
	for _, c := range []struct{ id, operator, address, stop, resume string }{
		{"by-agent", "boss", "/console/agents", "Stop support-bot", "Resume support-bot"},
		{"by-tool", "lead", "/console/tools", "Pause pay", "Resume pay"},
	} {
		operator := s.as(c.operator)
		stale := operator.open(c.address).press(c.stop, "note", "a drill").is(200)
		operator.open(c.address).press(c.resume, "note", "done").press(c.stop, "note", "it pays strangers").is(200)
		must.Get(s.bot.SubmitIntent(t.Context(), []byte(`{"id": "`+c.id+`", "tool": "pay", "args": `+string(order(c.id, 1))+`}`)))(t)

		refused := stale.press(c.resume, "note", "the drill is over").is(409, "since your form was shown", "it pays strangers")
		s.becomes(c.id, intent.Ready, 0, 0)
		refused.press(c.resume, "note", "mended").is(200)
		s.becomes(c.id, intent.Succeeded, 1, 1)
	}
}

func TestACorrectionOrDiscardIsOfTheArgumentsThatItsPageShowed(t *testing.T) {
	s := newControlledSite(t)
	s.kill("typo")
	stale := s.as("lead").open("/console/intents/typo")
	s.Provider.Script("other", faulty.Refuse(401))
	s.as("deputy").open("/console/intents/typo").press("Replay with these", "note", "the wrong order", "new.order", "other").is(200)
	s.AwaitRequests("other", 1)
	s.becomes("typo", intent.Dead, 1, 0)

	stale.press("Discard it", "note", "no such order").is(409, "changed since your form was shown")
	refused := stale.press("Replay with these", "note", "too little", "new.amount", "9000").is(409, "changed since your form was shown")
	s.WantCounts("other", 1, 0)
	refused.press("Replay with these").is(200)
	s.becomes("typo", intent.Succeeded, 1, 0)
	s.WantCounts("other", 2, 1)
}
