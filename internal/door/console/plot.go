package console

import (
	"fmt"
	"strings"
	"time"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/store/query"
)

// The plot's own units. It is stretched to fit the page.
const (
	barPitch, barWidth, plotHeight = 10, 8, 100
	// leastBlock keeps one failure among thousands of successes in sight.
	leastBlock = 3
)

// outcomes are the plot's series, from the bottom up.
var outcomes = []struct {
	name   string
	states []intent.State
}{
	{"succeeded", []intent.State{intent.Succeeded}},
	{"duplicate", []intent.State{intent.Duplicate}},
	{"waiting", []intent.State{intent.Held, intent.Ready, intent.Running, intent.Pending}},
	{"failed", []intent.State{intent.Failed}},
	{"dead", []intent.State{intent.Dead}},
	{"unknown", []intent.State{intent.Unknown}},
}

// A plot is a tool's last day: a bar for each hour, split by how that hour's intents stand now.
type plot struct {
	Width, Height, BarWidth int
	Bars                    []bar
	// Peak is the largest bar's count, and Totals the count of each series that has any.
	Peak   int
	Totals []block
	// Ticks name the hours at which each quarter of the plot begins.
	Ticks []string
}

type bar struct {
	X      int
	Title  string
	Blocks []block
}

type block struct {
	Name      string
	N         int
	Y, Height float64
}

func newPlot(from time.Time, counts *query.ToolActivity) *plot {
	p := &plot{Width: query.Hours * barPitch, Height: plotHeight, BarWidth: barWidth}
	totals := map[string]int{}
	for hour, states := range counts.Hourly {
		began := from.Add(time.Duration(hour) * time.Hour).Format("15:04")
		if hour%(query.Hours/4) == 0 {
			p.Ticks = append(p.Ticks, began)
		}
		b, sum := bar{X: hour*barPitch + (barPitch-barWidth)/2}, 0
		var told []string
		for _, outcome := range outcomes {
			var n int
			for _, state := range outcome.states {
				n += states[state]
			}
			if n > 0 {
				b.Blocks, told = append(b.Blocks, block{Name: outcome.name, N: n}), append(told, number(n)+" "+outcome.name)
				sum, totals[outcome.name] = sum+n, totals[outcome.name]+n
			}
		}
		b.Title = fmt.Sprintf("From %s UTC: %s", began, strings.Join(told, ", "))
		if sum > 0 {
			p.Bars, p.Peak = append(p.Bars, b), max(p.Peak, sum)
		}
	}
	for _, outcome := range outcomes {
		if n := totals[outcome.name]; n > 0 {
			p.Totals = append(p.Totals, block{Name: outcome.name, N: n})
		}
	}
	for _, b := range p.Bars {
		stack(b.Blocks, p.Peak)
	}
	return p
}

// stack places a bar's blocks. What the small ones gain by their least height comes off the largest.
func stack(blocks []block, peak int) {
	var largest int
	var gained float64
	for i, b := range blocks {
		due := plotHeight * float64(b.N) / float64(peak)
		blocks[i].Height = max(due, leastBlock)
		gained += blocks[i].Height - due
		if b.N > blocks[largest].N {
			largest = i
		}
	}
	blocks[largest].Height = max(blocks[largest].Height-gained, leastBlock)
	y := float64(plotHeight)
	for i := range blocks {
		y -= blocks[i].Height
		blocks[i].Y = y
	}
}
