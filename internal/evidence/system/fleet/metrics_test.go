package fleet_test

import (
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/semelhq/semel/internal/dev/faulty"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/servertest"
	"github.com/semelhq/semel/internal/dev/teststack"
)

// scrape sends no token, and returns each series' value.
func (p *process) scrape() map[string]float64 {
	p.T.Helper()
	response, err := servertest.Send(p.T.Context(), http.MethodGet, p.URL+"/metrics", "", "")
	must.NoError(p.T, err)
	must.Equal(p.T, "a scrape's status", response.Status, http.StatusOK)
	series := map[string]float64{}
	for _, match := range regexp.MustCompile(`(?m)^(semel_.*) (\S+)$`).FindAllStringSubmatch(string(response.Body), -1) {
		series[match[1]], err = strconv.ParseFloat(match[2], 64)
		must.NoError(p.T, err)
	}
	return series
}

func (p *process) awaitSeries(want map[string]float64) (series map[string]float64) {
	p.T.Helper()
	last := ""
	teststack.Eventually(p.T, "the metrics", func() bool {
		series = p.scrape()
		var wrong []string
		for name, value := range want {
			if got, served := series[name]; !served || got != value {
				wrong = append(wrong, fmt.Sprintf("%s is %v (served: %t), not %v", name, got, served, value))
			}
		}
		slices.Sort(wrong)
		if now := strings.Join(wrong, "\n"); now != last {
			last = now
			p.T.Log(now)
		}
		return wrong == nil
	})
	return series
}

func TestMetricsShowTheFleetAndThisExecutor(t *testing.T) {
	f := newFleet(t, teststack.Shared)
	p := f.host(servertest.Config(t, f.Stack, f.callersAndTools(f.tourTools()+`, paused: `+patient+`,
		slow: {http: {url: PAY}, limits: {rate: 1/h}}, broken: {http: {url: PAY}, retry: {initial: 1h, max: 1h}, breaker: {after: 2}}`)+
		"budgets: {each: {tools: [keyed, asked], sum: args.amount, per: args.order, max: 100, window: 1h}}"))
	p.AwaitReady()
	f.tour(p, "")
	must.Equal(t, "pausing", p.Call(http.MethodPost, "/v1/tools/paused/pause", operatorToken, `{"note": "a test"}`, nil), http.StatusOK)
	p.submit("paused", "paused")
	for i := range 3 {
		p.submit(fmt.Sprint("slow", i), "slow")
	}
	for i := range 2 {
		id := fmt.Sprint("broken", i)
		f.Provider.Always(id, faulty.Refuse(http.StatusTooManyRequests))
		p.submit(id, "broken")
	}
	series := p.awaitSeries(map[string]float64{
		`semel_database_up`: 1, `semel_nats_up`: 1, `semel_intake_pending`: 0, `semel_slots_in_use`: 0, `semel_slots`: 256,
		`semel_due_intents{tool="slow"}`: 2, `semel_due_intents{tool="pay"}`: 0, `semel_stopped_intents{tool="paused"}`: 1,
		`semel_tool_paused{tool="paused"}`: 1, `semel_breaker_open{tool="paused"}`: 0,
		`semel_tool_paused{tool="broken"}`: 0, `semel_breaker_open{tool="broken"}`: 1,
		`semel_unknown_intents{tool="pay"}`: 1, `semel_dead_intents{tool="pay"}`: 1, `semel_dead_letters`: 1,
		`semel_open_cases{kind="unknown_outcome",role="admin"}`: 1, `semel_overdue_cases{kind="unknown_outcome",role="admin"}`: 0,
		`semel_outbox_backlog{destination="jetstream"}`:                               0,
		`semel_attempts_total{tool="keyed",verdict="transient",warrant="first"}`:      1,
		`semel_attempts_total{tool="keyed",verdict="unknown",warrant="not_executed"}`: 1,
		`semel_attempts_total{tool="keyed",verdict="succeeded",warrant="same_key"}`:   1,
		`semel_attempts_total{tool="pay",verdict="succeeded",warrant="first"}`:        3,
		`semel_outcomes_total{code="",state="succeeded",tool="keyed"}`:                1,
		`semel_outcomes_total{code="",state="succeeded",tool="pay"}`:                  3,
		`semel_outcomes_total{code="unknown_tool",state="failed",tool="*"}`:           1,
		`semel_budget_max{budget="each"}`:                                             100, `semel_budget_spent{budget="each"}`: 100, `semel_budget_exhausted_accounts{budget="each"}`: 2,
		`semel_lookups_total{finding="found",tool="asked"}`:              1,
		`semel_call_duration_seconds_count{call="attempt",tool="keyed"}`: 3,
	})
	for _, name := range []string{`semel_oldest_due_seconds{tool="slow"}`, "semel_commits_total", "semel_commit_commands_sum", "semel_commit_duration_seconds_sum"} {
		must.Equal(t, name+" is above 0", series[name] > 0, true)
	}
	checkDashboard(t, series)
	served := map[string]bool{"semel_tls_expiry_timestamp_seconds": true} // The test of certificates scrapes that one.
	for name := range series {
		if strings.Contains(name, "absent") && !strings.Contains(name, `finding="absent"`) || name == `semel_due_intents{tool="paused"}` {
			t.Errorf("%s is served", name)
		}
		name, _, _ = strings.Cut(name, "{")
		served[name], served[strings.TrimSuffix(name, "_bucket")] = true, true
	}
	for _, path := range []string{"deploy/prometheus/alerts.yml", "deploy/kubernetes/autoscale.yaml", "docs/monitoring.md"} {
		text, err := os.ReadFile("../../../../" + path)
		must.NoError(t, err)
		named := regexp.MustCompile(`semel_\w+`).FindAllString(string(text), -1)
		must.Equal(t, path+" names metrics", len(named) > 0, true)
		for _, name := range named {
			must.Equal(t, name+", which "+path+" names, is served", served[name], true)
		}
	}
}

func TestMetricsWithoutTheDatabaseShowNoZeros(t *testing.T) {
	f := newFleet(t, teststack.Shared)
	js := f.JetStream(t)
	must.NoError(t, f.streams.Ensure(t.Context(), js))
	f.publish(intentFor("a", "pay"), intentFor("b", "pay"))
	f.DatabaseURL = fmt.Sprintf("postgres://semel@127.0.0.1:%d/semel", teststack.FreePort(t))
	p := f.host(f.hostedConfig("", "", "pay: "+patient))
	for name := range p.awaitSeries(map[string]float64{"semel_database_up": 0, "semel_nats_up": 1, "semel_intake_pending": 2}) {
		if strings.Contains(name, "_intents") || strings.Contains(name, "outbox") {
			t.Errorf("%s is served", name)
		}
	}
}
