package drill

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/semelhq/semel/internal/config"
	"github.com/semelhq/semel/internal/text/suggest"
)

const (
	maxCostsFile = 64 << 10
	// maxPrice keeps every sum a number that JSON can hold.
	maxPrice  = 1e15
	costsCure = "write one price a line, such as `call: 0.01`, or a JSON object of them"
)

// Costs are prices, all in one unit.
type Costs struct {
	call, lookup, intervention, reversal, remedy, duplicate, miss float64
}

// ParseCosts reads prices from JSON or YAML. One that is left out is 0. Name is the file's.
func ParseCosts(name string, text []byte) (*Costs, error) {
	if len(text) > maxCostsFile {
		return nil, fmt.Errorf("%s is larger than %d KiB; check that it is the file you meant", name, maxCostsFile>>10)
	}
	settings, err := config.ParseSettings(name, text)
	switch {
	case err != nil:
		return nil, err
	case len(settings) == 0:
		return nil, fmt.Errorf("%s holds no prices; %s", name, costsCure)
	}
	c := &Costs{}
	prices := map[string]*float64{
		"call": &c.call, "lookup": &c.lookup, "intervention": &c.intervention,
		"reversal": &c.reversal, "remedy": &c.remedy, "duplicate": &c.duplicate, "miss": &c.miss,
	}
	for _, s := range settings {
		key, line := s.Key, s.Line
		switch price, err := strconv.ParseFloat(s.Text, 64); {
		case prices[key] == nil:
			return nil, fmt.Errorf("%s:%d: unknown key %.80q; %s", name, line, key, suggest.Hint(key, slices.Sorted(maps.Keys(prices))))

		case err != nil || !(price >= 0 && price <= maxPrice):
			return nil, fmt.Errorf("%s:%d: %s cannot be %.80q; give a number from 0 to 1e15, such as 2.50, with no currency sign or comma", name, line, key, s.Text)
		default:
			*prices[key] = price
		}
	}
	return c, nil
}

// of prices what happened. A duplicate is reversed if the tool has an undo, and otherwise needs a remedy, as a miss does.
func (c *Costs) of(t tally, undoable bool) float64 {
	correction := c.remedy
	if undoable {
		correction = c.reversal
	}
	return float64(t.calls)*c.call + float64(t.lookups)*c.lookup + float64(t.interventions)*c.intervention +
		float64(t.duplicates)*(c.duplicate+correction) + float64(t.missed)*(c.miss+c.remedy)
}
