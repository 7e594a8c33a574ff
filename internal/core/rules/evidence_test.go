package rules_test

import (
	"testing"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/rules"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/tool"
)

func TestAFindingNeedsNoJob(t *testing.T) {
	t.Parallel()
	s := newStory(t, new([]string))
	for _, line := range []string{"tool pay +lookup settles=1s", "fate a lose_reply", "fate a? 500,times=100", "submit a", "wait 10s"} {
		s.run(line)
	}
	for _, step := range []struct {
		finding classifier.Finding
		want    intent.State
	}{
		{classifier.Absent, intent.Unknown}, // With no inquiry, nothing says that it was read after the settle time.
		{classifier.FailedForGood, intent.Unknown},
		{classifier.Found, intent.Succeeded},
	} {
		s.Do(s.bare, rules.Input{Command: rules.Finding{ID: "a", Answer: tool.Answer{Finding: step.finding}}})
		must.NoError(t, s.Err)
		must.Equal(t, "the state after "+step.finding.String(), s.View("a").State, step.want)
	}
	must.Equal(t, "effects", s.Provider.Effects("a"), 1)
}
