//go:build pgbouncer

package fleet_test

import (
	"fmt"
	"testing"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/dev/faulty"
	"github.com/semelhq/semel/internal/dev/teststack"
)

func TestBehindPgBouncer(t *testing.T) {
	f := newFleet(t, teststack.Shared)
	pooled, tools := f.PgBouncer(t), f.tourTools()+", brief: "+keyed+", keyless: "+keyless
	doomed := f.launch(pooled, tools)
	doomed.AwaitReady()
	f.tour(doomed, "first-")
	for _, name := range []string{"brief", "keyless"} {
		f.Provider.Script(name, faulty.HangAfter)
		doomed.submit(name, name)
	}
	teststack.Eventually(t, "both effects", func() bool { return f.Provider.Effects("brief")+f.Provider.Effects("keyless") == 2 })
	doomed.Kill()

	a, b := f.launch(pooled, tools), f.launch(pooled, tools)
	var flood []string
	for i := range 300 {
		flood = append(flood, intentFor(fmt.Sprint("flood-", i/2), "pay"))
	}
	f.publish(flood...)
	a.AwaitReady()
	b.AwaitReady()
	f.tour(b, "second-")
	for i := range len(flood) / 2 {
		a.until(fmt.Sprint("flood-", i), intent.Succeeded)
		f.WantCounts(fmt.Sprint("flood-", i), 1, 1)
	}
	a.until("brief", intent.Succeeded)
	a.until("keyless", intent.Unknown)
	f.WantCounts("brief", 2, 1)
	f.WantCounts("keyless", 1, 1)
	for _, p := range []*process{doomed, a, b} {
		p.noStatementFailed()
	}
}
