package config

import (
	"strings"
	"testing"
	"time"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/tool"
)

func TestLimitsAndBreakers(t *testing.T) {
	t.Parallel()
	usual := tool.Breaker{After: 20, Probe: 5 * time.Second}
	for declared, want := range map[string]struct {
		limits  tool.Limits
		breaker tool.Breaker
		says    string
	}{
		"":                                      {tool.Limits{}, usual, "If 20 intents fail in a row"},
		"limits: {concurrency: 20, rate: 50/s}": {tool.Limits{Concurrency: 20, Rate: 50}, usual, "to 20 at once and 50/s."},
		"limits: {concurrency: 1}":              {tool.Limits{Concurrency: 1}, usual, "to 1 at once."},
		"limits: {rate: 90/m}":                  {tool.Limits{Rate: 1.5}, usual, "to 90/m."},
		"limits: {rate: 7}":                     {tool.Limits{Rate: 7}, usual, "to 7/s."},
		"limits: {rate: 7, group: bank}":        {tool.Limits{Rate: 7, Group: "bank"}, usual, "every tool in the group bank"},
		"breaker: false":                        {tool.Limits{}, tool.Breaker{}, "no breaker"},
		"breaker: {after: 3}":                   {tool.Limits{}, tool.Breaker{After: 3, Probe: usual.Probe}, "If 3 intents"},
		"breaker: {probe: 1m}":                  {tool.Limits{}, tool.Breaker{After: 20, Probe: time.Minute}, "after 1m."},
		"order_by: args.charge":                 {tool.Limits{}, usual, "one at a time"},
	} {
		c := parse(t, "tools: {t: {"+call+", "+declared+"}}")
		says, _ := c.Describe(c.Tools["t"])
		if p := c.Tools["t"].Policy; p.Limits != want.limits || p.Breaker != want.breaker || !strings.Contains(says, want.says) {
			t.Errorf("%s: %+v, %+v, %q; want %+v", declared, p.Limits, p.Breaker, says, want)
		}
	}
}

func TestASenselessLimitIsRefusedWithItsLine(t *testing.T) {
	t.Parallel()
	for form, values := range map[string][]string{
		"limits: {concurrency: ?}": {"0", "-1", "2.5", "10001", "many", "[1]"},
		"limits: {rate: ?}":        {"0", "0/s", "-5/s", "5/d", "0/d", "0.5/h", "1000001/s", "NaN", "fast", `""`, "{a: 1}"},
		"limits: ?":                {"5", "{concurency: 5}", "{group: bank}"},
		"breaker: {after: ?}":      {"0", "-1", "1.5", "1001"},
		"breaker: {probe: ?}":      {"0s", "-1s", "5", "6m"},
		"breaker: ?":               {"true", "20", "{afte: 1}"},
		"order_by: ?":              {"args.", "response.status"},
	} {
		for _, value := range values {
			key, _, _ := strings.Cut(form, ":")
			refused(t, "tools:\n  t:\n    "+call+"\n    "+strings.Replace(form, "?", value, 1), "semel.yaml:4: tools.t."+key)
		}
	}
}

func TestTheToolsOfAGroupMustHaveTheSameLimits(t *testing.T) {
	t.Parallel()
	refused(t, "tools:\n  a: {"+call+", limits: {rate: 7, group: bank}}\n  b: {"+call+", limits: {rate: 8, group: bank}}", "semel.yaml:3: tools.b.limits")
}

func TestOrderByNamesALineOrNone(t *testing.T) {
	t.Parallel()
	orderBy := parse(t, "tools: {t: {"+call+", order_by: 'args.?charge'}}").Tools["t"].Policy.OrderBy
	for args, want := range map[string]string{`{"charge":"ch_1"}`: `"ch_1"`, `{"charge":null}`: "", `{}`: ""} {
		if got, err := orderBy(intent.Call{Args: intent.NewArgs([]byte(args))}); string(got) != want || err != nil {
			t.Errorf("%s: %s, %v; want %s", args, got, err, want)
		}
	}
}
