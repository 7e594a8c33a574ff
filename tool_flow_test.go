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
