package config

import (
	"strings"
	"testing"
)

func TestAnEventThatNeverComesDrawsAWarning(t *testing.T) {
	t.Parallel()
	c := parse(t, `notify: [{events: [semel.case.open, semel.intent.ready, "semel.plan.*", semel.tool.paused, "*"], slack: "https://hooks.example/x"}]`)
	equal(t, len(c.Warnings), 2)
	holds(t, strings.Join(c.Warnings, "\n"), true, `events[1]: "semel.case.open" matches no event, so it sends nothing; did you mean "semel.case.opened"?`, "events[2]")
}
