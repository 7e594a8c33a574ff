package fleet_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/dev/faulty"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/teststack"
)

// many makes n intents, whose ids are prefix and a number.
func many(prefix, tool string, n int) (ids, messages []string) {
	for i := range n {
		ids = append(ids, fmt.Sprint(prefix, i))
		messages = append(messages, intentFor(ids[i], tool))
	}
	return ids, messages
}

func (p *process) tool(name string) intent.ToolView {
	p.T.Helper()
	var page intent.Page[intent.ToolView]
	must.Equal(p.T, "listing tools", p.Call(http.MethodGet, "/v1/tools", operatorToken, "", &page), http.StatusOK)
	return page.Items[slices.IndexFunc(page.Items, func(t intent.ToolView) bool { return t.Name == name })]
}

// A gauge is a provider that counts the requests that it is working on, whether or not their callers are still there.
type gauge struct {
	mu        sync.Mutex
	now, peak int
	callers   map[string]bool
	// full is closed once a whole limit of "last" requests are there together. Each waits for that.
	full        chan struct{}
	last, limit int
}

func (g *gauge) ServeHTTP(_ http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	g.change(func() { g.now++; g.peak, g.callers[r.URL.Path] = max(g.peak, g.now), true })
	defer g.change(func() { g.now-- })
	switch {
	case strings.Contains(string(body), "long"):
		time.Sleep(2 * time.Second)
	case strings.Contains(string(body), "last"):
		g.change(func() {
			if g.last++; g.last == g.limit {
				g.limit = 0
				close(g.full)
			}
		})
		defer g.change(func() { g.last-- })
		select {
		case <-g.full:
		case <-r.Context().Done():
		}
	default:
		time.Sleep(10 * time.Millisecond)
	}
}

func (g *gauge) change(do func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	do()
}

func TestLimitsHoldAcrossExecutorsThroughAKill(t *testing.T) {
	f := newFleet(t, teststack.Shared)
	const concurrency, rate, paced = 5, 25, 75
	g := &gauge{limit: concurrency, callers: map[string]bool{}, full: make(chan struct{})}
	provider := httptest.NewServer(g)
	t.Cleanup(provider.Close)
	var all []*process
	for i := range 3 {
		const safe = "timeout: 4s, retry: {attempts: 20, initial: 20ms}, idempotency: {header: Idempotency-Key, retention: 1h}"
		all = append(all, f.start(fmt.Sprintf(`few: {http: {url: "%s/%d"}, effect: idempotent, limits: {concurrency: %d}, %s},
			paced: {http: {url: PAY}, limits: {rate: %d/s}, %[4]s}`,
			provider.URL, i, concurrency, safe, rate)))
	}
	victim, survivor := all[0], all[1]
	victim.submit("long0", "few")
	victim.submit("long1", "few")
	fewIDs, few := many("few", "few", 60)
	pacedIDs, pacedOnes := many("paced", "paced", paced)
	f.Provider.Script("paced3", faulty.Refuse(http.StatusTooManyRequests)) // a retry takes a turn too
	began := time.Now()
	for i := range few {
		all[i%3].submit(fewIDs[i], "few")
		if i == 0 {
			f.publish(pacedOnes...)
		}
	}
	f.AwaitRequests("paced10", 1)
	victim.Kill()
	for _, id := range slices.Concat(fewIDs, pacedIDs, []string{"long0", "long1"}) {
		survivor.until(id, intent.Succeeded)
	}
	// These succeed only if the killed executor's places have come back.
	lastIDs, last := many("last", "few", concurrency)
	f.publish(last...)
	for _, id := range lastIDs {
		survivor.until(id, intent.Succeeded)
	}
	g.change(func() {
		must.Equal(t, "the most requests at once", g.peak, concurrency)
		must.Equal(t, "several executors called", len(g.callers) > 1, true)
	})

	var arrivals []time.Time
	for _, id := range pacedIDs {
		must.Equal(t, id+"'s effects", f.Provider.Effects(id), 1)
		for _, request := range f.Provider.Requests(id) {
			arrivals = append(arrivals, request.Time)
		}
	}
	slices.SortFunc(arrivals, time.Time.Compare)
	// A busy machine delays requests and so bunches them, but never makes one early.
	busiest := 0
	for n, at := range arrivals {
		if earliest := time.Duration(n-1) * time.Second / rate; at.Sub(began) < earliest {
			t.Fatalf("request %d came after %s, and the rate allows it after %s", n+1, at.Sub(began), earliest)
		}
		end, _ := slices.BinarySearchFunc(arrivals, at.Add(time.Second), time.Time.Compare)
		busiest = max(busiest, end-n)
	}
	t.Logf("%d requests in %s, and %d in the busiest second", len(arrivals), arrivals[len(arrivals)-1].Sub(arrivals[0]), busiest)
}
