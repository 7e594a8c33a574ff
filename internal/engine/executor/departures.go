package executor

import (
	"slices"
	"sync"
	"time"

	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/tool"
)

const (
	// rateSpan is a second, with a little to spare.
	rateSpan = 1010 * time.Millisecond
	// A call is held for no more than one part in holdPart of the time that it has, so that holding it leaves it in no doubt.
	holdPart = 10
)

// departures keeps this executor's calls within their rate as they leave. The ledger counts a
// call when it begins, and one slow commit would put its calls into the same second as the next one's.
type departures struct {
	mu sync.Mutex
	// recent has, for each flow that counts a rate, when the calls of the last rateSpan left or will, in order.
	recent map[string][]time.Time
}

// delay takes the place of a call that is ready to leave, and says how long it must be held.
func (d *departures) delay(local *tool.Tool, now, deadline time.Time) time.Duration {
	limits := local.Policy.Limits
	if limits.Rate == 0 {
		return 0
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	flow, most := record.LimitsFlow(local.Name, limits), record.MostInSecond(limits.Rate)
	recent := d.recent[flow]
	for len(recent) > 0 && now.Sub(recent[0]) >= rateSpan {
		recent = recent[1:]
	}
	var delay time.Duration
	if len(recent) >= most {
		delay = max(min(recent[len(recent)-most].Add(rateSpan).Sub(now), deadline.Sub(now)/holdPart), 0)
	}
	if d.recent == nil {
		d.recent = map[string][]time.Time{}
	}
	place, _ := slices.BinarySearchFunc(recent, now.Add(delay), time.Time.Compare)
	d.recent[flow] = slices.Insert(recent, place, now.Add(delay))
	return delay
}
