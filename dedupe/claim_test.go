package dedupe_test

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/semelhq/semel/dedupe"
	"github.com/semelhq/semel/intent"
)

// conflict is what an agent is told when it sends members after "bot" has sent first, under one id.
func conflict(t *testing.T, first, agent, members string) *intent.Conflict {
	t.Helper()
	claim := func(agent, members string) (dedupe.Claim, *intent.Args) {
		s, err := intent.Parse([]byte(`{"id":"x",` + members + `}`))
		if err != nil {
			t.Fatal(err)
		}
		if s.Plan != nil {
			return dedupe.Claim{ID: "x", Agent: agent, Run: s.Plan.Run, Fingerprint: dedupe.OfPlan(s.Plan)}, nil
		}
		args := intent.NewArgs(s.Intent.Args)
		return dedupe.Claim{ID: "x", Agent: agent, Run: s.Intent.Run, Tool: s.Intent.Tool, Fingerprint: dedupe.OfCall(s.Intent.Tool, args)}, args
	}
	original, _ := claim("bot", first)
	return original.Conflict(claim(agent, members))
}

const (
	refund  = `"run":"ticket","tool":"refund","args":{"amount":1500}`
	oneStep = `"run":"ticket","steps":[{"name":"a","tool":"refund"}]`
)

var resends = []struct {
	first, later string
	differs      []string
}{
	{refund, refund, nil},
	{refund, `"run":"ticket","tool":"refund","args":"{\"amount\": 1.5e3}","reason":"again"`, nil},
	{refund, `"run":"ticket","tool":"refund","args":{"amount":1501}`, []string{"args"}},
	{refund, `"run":"ticket","tool":"credit","args":{"amount":1500}`, []string{"tool"}},
	{refund, `"tool":"refund","args":{"amount":1500}`, []string{"run"}},
	{refund, `"run":"other","tool":"credit"`, []string{"run", "tool", "args"}},
	{refund, oneStep, []string{"steps"}},
	{oneStep, refund, []string{"steps"}},
	{oneStep, oneStep, nil},
	{oneStep, `"steps":[{"name":"a","tool":"credit"}]`, []string{"run", "steps"}},
}

func TestAConflictNamesWhatDiffers(t *testing.T) {
	t.Parallel()
	for _, r := range resends {
		got := conflict(t, r.first, "bot", r.later)
		if got == nil && r.differs == nil {
			continue
		}
		if got == nil || r.differs == nil || got.ID != "x" || !slices.Equal(got.Differs, r.differs) || !strings.Contains(got.Message, strings.Join(r.differs, " and ")) {
			t.Errorf("%s after %s gives %#v, want %q", r.later, r.first, got, r.differs)
		}
	}
}

func TestAnotherAgentLearnsOnlyThatTheIDIsTaken(t *testing.T) {
	t.Parallel()
	want := conflict(t, refund, "other", refund)
	if want == nil || !slices.Equal(want.Differs, []string{"agent"}) {
		t.Fatalf("got %#v", want)
	}
	for _, private := range []string{"bot", "ticket", "refund", "1500"} {
		if strings.Contains(want.Message, private) {
			t.Errorf("%q gives away %q", want.Message, private)
		}
	}
	for _, r := range resends {
		if got := conflict(t, r.first, "other", r.later); !reflect.DeepEqual(got, want) {
			t.Errorf("the answer depends on what was sent: %#v", got)
		}
	}
}
