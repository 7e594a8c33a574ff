//go:build pgbouncer

package server_test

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
	doomed.awaitReady()
	f.tour(doomed, "first-")
	for _, name := range []string{"brief", "keyless"} {
		f.provider.Script(name, faulty.HangAfter)
		doomed.submit(name, name)
	}
	teststack.Eventually(t, "both effects", func() bool { return f.provider.Effects("brief")+f.provider.Effects("keyless") == 2 })
	doomed.kill()

	a, b := f.launch(pooled, tools), f.launch(pooled, tools)
	var flood []string
	for i := range 300 {
		flood = append(flood, intentFor(fmt.Sprint("flood-", i/2), "pay"))
	}
	f.publish(flood...)
	a.awaitReady()
	b.awaitReady()
	f.tour(b, "second-")
	for i := range len(flood) / 2 {
		a.until(fmt.Sprint("flood-", i), intent.Succeeded)
		f.counts(fmt.Sprint("flood-", i), 1, 1)
	}
	a.until("brief", intent.Succeeded)
	a.until("keyless", intent.Unknown)
	f.counts("brief", 2, 1)
	f.counts("keyless", 1, 1)
	for _, p := range []*process{doomed, a, b} {
		p.noStatementFailed()
	}
}
