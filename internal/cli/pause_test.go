package cli

import (
	"strings"
	"testing"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/dev/faulty"
	"github.com/semelhq/semel/internal/dev/teststack"
)

func TestAnOperatorSeesWhyIntentsWait(t *testing.T) {
	w := newWorld(t)
	lined := func(id string) string { return strings.Replace(pay(id, 1), `"pay"`, `"lined"`, 1) }
	w.Provider.Script("dead", faulty.Refuse(401))
	w.submit(lined("dead")).is(3)
	w.sam("tool list").is(0, "lined has been stopped since", "the breaker is open; the next probe is due in")

	w.sam("tool pause lined").is(2, "note")
	w.as("kim", "", "tool", "pause", "lined", "--note", "mine").is(1, "finance")
	w.sam("tool pause lnied --note typo").is(1, "no tool")
	if out := w.sam("tool pause lined --note", "audit\x1b[2J").is(0, "sam paused it (audit").stdout; strings.Contains(out, "\x1b") {
		t.Error("a note reached the terminal unescaped")
	}
	for _, id := range []string{"first", "second"} {
		w.as("bot", lined(id), "submit").is(5)
	}
	w.sam("intent show first").is(0, "sam paused it", "attempt 1 is due")
	w.sam("intent show second").is(0, "sam paused it", "order_by value")
	w.sam("intent explain second").is(0, "sam paused it", `"first" is first in its line`)
	if out := w.as("bot", "", "intent", "show", "first").is(0).stdout; strings.Contains(out, "audit") {
		t.Error("an agent read an operator's note")
	}
	var stopped string
	teststack.Eventually(t, "the owner's case", func() bool {
		stopped = strings.TrimSpace(w.sam("case list --kind tool_stopped --ids").stdout)
		return stopped != ""
	})
	w.sam("case show", stopped).is(0, "semel tool resume lined --note")
	w.effects(map[string]int{"first": 0, "second": 0})

	if status := decode[intent.ToolStatus](w.sam("tool resume lined --note done --json").is(0)); status.PausedBy != "" || !status.BreakerOpen {
		t.Errorf("after a resume the status is %+v", status)
	}
	w.sam("intent show second --wait 1m").is(0, "succeeded")
	w.sam("tool resume lined --note again").is(0, "lined is running.")
	w.effects(map[string]int{"first": 1, "second": 1})
}
