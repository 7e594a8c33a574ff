package console_test

import (
	"net/http"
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
	lead.open("/console/dead?tool=pay").press("Dry run a replay").is(200, "500 would be replayed")

	for _, p := range []struct {
		name string
		who  *visitor
		path string
	}{
		{"inbox", lead, "/console"},
		{"inbox_empty", boss, "/console"},
		{"inbox_all", boss, "/console?show=all"},
		{"case", lead, "/console/cases/" + doubt},
		{"intent", lead, "/console/intents/i0500000"},
		{"plan", lead, "/console/plans/plan"},
		{"search", lead, "/console/intents"},
		{"search_id", lead, "/console/intents?id=i0500000"},
		{"search_part", lead, "/console/intents?q=none"},
		{"search_run", lead, "/console/intents?q=run77&tool=pay"},
		{"search_reference", lead, "/console/intents?q=rec1000&state=succeeded"},
		{"search_tool_state", lead, "/console/intents?tool=mail&state=failed"},
		{"dead", lead, "/console/dead"},
		{"dead_no_such_cause", lead, "/console/dead?code=fatal"},
		{"dry_run", lead, "/console/dead?action=replay"},
		{"dry_run_all_skipped", boss, "/console/dead?action=replay"},
		{"overview", lead, "/console/tools"},
	} {
		b.Run(p.name, func(b *testing.B) {
			var slowest time.Duration
			for b.Loop() {
				began := time.Now()
				p.who.fetch(b, p.path)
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
			teststack.Eventually(b, "the count", func() bool { return !strings.Contains(lead.fetch(b, "/console/tools"), "Counting") })
		}
	})
}

// fetch gets a page, and spends no time on parsing it.
func (v *visitor) fetch(b *testing.B, path string) string {
	p := v.exchange(http.MethodGet, path, nil)
	must.Equal(b, "the status", p.StatusCode, 200)
	return p.source
}
