package fleet_test

import (
	"encoding/json"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/semelhq/semel/internal/dev/must"
)

var (
	querySelector = regexp.MustCompile(`(semel_\w+)(?:\{([^}]*)\})?`)
	queryMatcher  = regexp.MustCompile(`(\w+)(=~?)"([^"]*)"`)
	queryGrouping = regexp.MustCompile(`by \(([^)]*)\)`)
	legendLabel   = regexp.MustCompile(`\{\{(\w+)\}\}`)
	queryRate     = regexp.MustCompile(`(?:rate|increase)\((semel_\w+)`)
)

// checkDashboard wants each selector of each query to match a served series, which has the labels that the query groups by.
func checkDashboard(t *testing.T, served map[string]float64) {
	var dashboard struct {
		Panels []struct {
			Title   string
			Targets []struct{ Expr, LegendFormat string }
		}
	}
	must.NoError(t, json.Unmarshal(must.Get(os.ReadFile("../../../../deploy/grafana/semel.json"))(t), &dashboard))
	selectors := 0
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			var grouped, wanted []string
			for _, match := range queryGrouping.FindAllStringSubmatch(target.Expr, -1) {
				grouped = append(grouped, strings.Split(match[1], ", ")...)
			}
			for _, label := range grouped {
				wanted = append(wanted, label+`="`)
			}
			for _, match := range legendLabel.FindAllStringSubmatch(target.LegendFormat, -1) {
				must.Contain(t, panel.Title+" groups by "+strings.Join(grouped, " "), " "+match[1])
			}
			for _, match := range queryRate.FindAllStringSubmatch(target.Expr, -1) {
				must.Equal(t, match[1]+" is a counter", strings.HasSuffix(match[1], "_total") || strings.HasSuffix(match[1], "_bucket"), true)
			}
			for _, selector := range querySelector.FindAllStringSubmatch(target.Expr, -1) {
				selectors++
				if !matchesSeries(served, selector[1], append(labelsOf(selector[2]), wanted...)) {
					t.Errorf("%s: no series fits %s in %s", panel.Title, selector[0], target.Expr)
				}
			}
		}
	}
	must.Equal(t, "the dashboard has queries", selectors > 0, true)
}

// labelsOf gives the pieces of a series that a selector's matchers ask for. Prometheus adds job, and a variable may have any value.
func labelsOf(matchers string) (pieces []string) {
	for _, match := range queryMatcher.FindAllStringSubmatch(matchers, -1) {
		switch {
		case match[1] == "job":
		case match[2] == "=":
			pieces = append(pieces, match[0])
		default:
			pieces = append(pieces, match[1]+`="`)
		}
	}
	return pieces
}

func matchesSeries(served map[string]float64, metric string, pieces []string) bool {
	for series := range served {
		name, labels, _ := strings.Cut(series, "{")
		fits := name == metric
		for _, piece := range pieces {
			fits = fits && strings.Contains(","+labels, ","+piece)
		}
		if fits {
			return true
		}
	}
	return false
}
