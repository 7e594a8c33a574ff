package console_test

import (
	"testing"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/dev/must"
)

func TestPagesSayThatADuplicateWhichDiffersWasNotDone(t *testing.T) {
	s := newSite(t)
	s.start(configuration + `  once: {http: {url: "PROVIDER/once"}, timeout: 1m, same_effect: {key: args.order}, owner: {role: finance}}`)
	s.rest(intent.Intent{ID: "first", Tool: "once", Args: order("a", 500)}, intent.Succeeded)
	s.rest(intent.Intent{ID: "equal", Tool: "once", Args: order("a", 500)}, intent.Duplicate)
	s.rest(intent.Intent{ID: "more", Tool: "once", Args: order("a", 9000)}, intent.Duplicate)
	plan := s.plan("p", `"steps": [{"name": "a", "tool": "once", "args": {"order": "a", "amount": 9000}}, {"name": "b", "tool": "mail", "args": {"order": "b"}}]`)
	must.Equal(t, "the plan's state", plan.State, intent.PlanStalled)
	must.Equal(t, "the plan's next", plan.Next, intent.Stop)

	lead := s.as("lead")
	lead.open("/console/intents/more").is(200, "It was not run", `another value for "amount"`, "That one is first")
	lead.open("/console/intents/equal").is(200, "That one is first").lacks("another value")
	lead.open("/console/plans/p").is(200, "This was not done, since that one differs in amount", "not begun").lacks("its effect stands")
	s.WantCounts("a", 1, 1)
	s.WantCounts("b", 0, 0)
}
