package semel_test

import (
	"context"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/semelhq/semel"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/tool"
)

func echoTool[Args any](name string) *tool.Tool {
	return semel.Func[Args, Args]{Name: name, Call: func(_ context.Context, _ intent.Call, args Args) (Args, error) { return args, nil }}.Tool()
}

func TestNewExecutorTellsEveryProblem(t *testing.T) {
	t.Parallel()
	hasty, lonely := echoTool[struct{}]("hasty"), echoTool[struct{}]("lonely")
	hasty.Contract.Timeout, lonely.Policy.Undo = 0, &tool.Undo{Tool: "absent"}
	_, err := semel.NewExecutor(semel.Config{Namespace: "A-b", Slots: -1, Agents: map[string][]string{"a.b": nil}, Tools: []*tool.Tool{
		nil, hasty, lonely, echoTool[struct{}]("twice"), echoTool[struct{}]("twice"), echoTool[struct{}](""),
		echoTool[int]("scalar"), echoTool[struct{ C chan int }]("channel"), echoTool[struct {
			N int `json:"n,string"`
		}]("quoted"),
		semel.Func[struct{}, int]{Name: "idle"}.Tool(),
	}})
	for _, want := range []string{"Pool is nil", "Conn is nil", "Namespace cannot be", "Slots is -1", `"a.b" cannot name`, "Tools[0] is nil",
		`"hasty": its timeout`, `undo is the tool "absent"`, `"twice": two tools`, `"": a name must have`, "always a JSON object", "chan int", `option "string"`, `"idle": it has no Call`} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q is not in: %v", want, err)
		}
	}
}

func TestSenselessLimitsAreRefused(t *testing.T) {
	t.Parallel()
	for want, policy := range map[string]tool.Policy{
		"Concurrency is -1":    {Limits: tool.Limits{Concurrency: -1}},
		"Concurrency is 10001": {Limits: tool.Limits{Concurrency: 10_001}},
		"Rate is -5":           {Limits: tool.Limits{Rate: -5}},
		"Rate is NaN":          {Limits: tool.Limits{Rate: intent.Rate(math.NaN())}},
		"Rate is 1e-30":        {Limits: tool.Limits{Rate: 1e-30}},
		"After is 1001":        {Breaker: tool.Breaker{After: 1001}},
		"Probe is 1h":          {Breaker: tool.Breaker{After: 1, Probe: time.Hour}},
	} {
		declared := semel.Func[struct{}, int]{Name: "t", Call: func(context.Context, intent.Call, struct{}) (int, error) { return 0, nil }}.Tool()
		declared.Policy = policy
		if _, err := semel.NewExecutor(semel.Config{Tools: []*tool.Tool{declared}}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q is not in: %v", want, err)
		}
	}
}
