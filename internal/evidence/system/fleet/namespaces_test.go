package fleet_test

import (
	"fmt"
	"testing"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/servertest"
	"github.com/semelhq/semel/internal/dev/teststack"
)

func TestTwoNamespacesOnTwoDatabasesShareOneCluster(t *testing.T) {
	east := newFleet(t, teststack.Clustered)
	other, own := *east.Stack, teststack.Own(t)
	other.DatabaseURL, other.Postgres, other.Namespace = own.DatabaseURL, own.Postgres, east.Namespace+"_west"
	west := fleetOn(t, &other)
	start := func(f *fleet) *process {
		settings := fmt.Sprintf("database: %q\nnats: {url: %q, streams: {replicas: 3}}\nnamespace: %s\n", f.DatabaseURL, f.NATSURL, f.Namespace)
		p := &process{servertest.Spawn(t, settings+f.callersAndTools("pay: "+patient))}
		p.AwaitReady()
		return p
	}
	inEast, inWest := start(east), start(west)

	// An id is taken within one namespace, so one that is sent to both runs in both.
	east.publish(intentFor("east", "pay"), intentFor("both", "pay"), intentFor("east", "pay"))
	west.publish(intentFor("west", "pay"), intentFor("both", "pay"), intentFor("west", "pay"))
	for name, f := range map[string]*fleet{"east": east, "west": west} {
		must.Equal(t, "the event's source", f.awaitEvent("semel.intent.succeeded", name).Source, "/semel/"+f.Namespace)
		f.awaitEvent("semel.intent.succeeded", "both")
		f.WantCounts(name, 1, 1)
		f.WantCounts("both", 1, 1)
		must.Equal(t, "the intents in "+name, f.Count("intents"), 2)
	}

	// While one database is away, its intents wait in its stream, and the other namespace goes on.
	must.NoError(t, west.Postgres.Crash())
	west.publish(intentFor("waited", "pay"))
	east.publish(intentFor("went on", "pay"))
	inEast.until("went on", intent.Succeeded)
	west.WantCounts("waited", 0, 0)
	must.NoError(t, west.Postgres.Restart(t.Context()))
	inWest.until("waited", intent.Succeeded)
	west.WantCounts("waited", 1, 1)
	east.WantCounts("waited", 0, 0)
	east.WantCounts("west", 0, 0)
	west.WantCounts("east", 0, 0)
}
