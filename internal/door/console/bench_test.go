package console_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/semelhq/semel/internal/dev/faulty"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/testsite"
	"github.com/semelhq/semel/internal/dev/teststack"
)

// BenchmarkMillion times whole pages over HTTP. All the million intents are of the last day, and none has been vacuumed.
func BenchmarkMillion(b *testing.B) {
	stack := teststack.Shared(b)
	testsite.New(b, stack)
	stack.Fill(b, 1_000_000, time.Now().Add(-6*time.Hour))
	s := siteOn(b, stack)
	lead, boss := s.as("lead"), s.as("boss")
	doubt := s.doubt("paid", faulty.LoseReply)
	s.stall("plan")
	_, dryRun := lead.open("/console/dead?tool=pay").form("Dry run a replay")
	_, allSkipped := boss.open("/console/dead").form("Dry run a replay")
	lead.open("/console/dead?tool=pay").press("Dry run a replay").is(200, "500 would be replayed")

	for _, p := range []struct {
		name string
		who  *visitor
		path string
		form url.Values
	}{
		{"inbox", lead, "/console", nil},
		{"inbox_empty", boss, "/console", nil},
		{"inbox_all", boss, "/console?show=all", nil},
		{"case", lead, "/console/cases/" + doubt, nil},
		{"intent", lead, "/console/intents/i0500000", nil},
		{"plan", lead, "/console/plans/plan", nil},
		{"search", lead, "/console/intents", nil},
		{"search_id", lead, "/console/intents?id=none", nil},
		{"search_run", lead, "/console/intents?run=run77&tool=pay", nil},
		{"search_reference", lead, "/console/intents?reference=rec1000&state=succeeded", nil},
		{"search_tool_state", lead, "/console/intents?tool=mail&state=failed", nil},
		{"dead", lead, "/console/dead", nil},
		{"dead_no_such_cause", lead, "/console/dead?code=fatal", nil},
		{"dry_run", lead, "/console/dead", dryRun},
		{"dry_run_all_skipped", boss, "/console/dead", allSkipped},
		{"overview", lead, "/console/tools", nil},
	} {
		b.Run(p.name, func(b *testing.B) {
			var slowest time.Duration
			for b.Loop() {
				began := time.Now()
				p.who.fetch(b, p.path, p.form)
				slowest = max(slowest, time.Since(began))
			}
			b.ReportMetric(slowest.Seconds()*1000, "slowest-ms")
		})
	}
	b.Run("first_plot", func(b *testing.B) {
		for b.Loop() {
			b.StopTimer()
			lead.url = s.start(configuration)
			b.StartTimer()
			teststack.Eventually(b, "the count", func() bool { return !strings.Contains(lead.fetch(b, "/console/tools", nil), "Counting") })
		}
	})
}

// fetch gets a page, or posts a form, and spends no time on parsing the answer.
func (v *visitor) fetch(b *testing.B, path string, form url.Values) string {
	method := http.MethodGet
	if form != nil {
		method = http.MethodPost
	}
	p := v.exchange(method, path, form)
	must.Equal(b, "the status", p.StatusCode, 200)
	return p.source
}
