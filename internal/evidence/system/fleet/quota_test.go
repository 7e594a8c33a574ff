package fleet_test

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/servertest"
	"github.com/semelhq/semel/internal/dev/teststack"
)

func TestWorkGoesOnWhenTheWitnessReachesItsMaxBytes(t *testing.T) {
	f := newFleet(t, teststack.WithQuota)
	p := &process{servertest.Spawn(t, fmt.Sprintf("database: %q\nnats: {url: %q, streams: {max_bytes: 4MiB}}\nwitness: {max_mib: 1}\nnamespace: %s\n%s",
		f.DatabaseURL, f.NATSURL, f.Namespace, f.callersAndTools("pay: "+patient)))}
	p.AwaitReady()
	var note strings.Builder // Random text keeps its size, however it is stored.
	for note.Len() < 200<<10 {
		note.WriteString(rand.Text())
	}
	for i := range 12 {
		id := fmt.Sprint("order-", i)
		var view intent.View
		p.Call(http.MethodPost, "/v1/intents?wait=1m", agentToken, fmt.Sprintf(`{"id":%q,"tool":"pay","args":{"order":%[1]q,"amount":1,"note":%q}}`, id, note.String()), &view)
		must.Equal(t, "the state of "+id, view.State, intent.Succeeded)
		must.Equal(t, "effects of "+id, f.Provider.Effects(id), 1)
	}
	witness := must.Get(f.JS.Stream(t.Context(), f.streams.Witness()))(t).CachedInfo()
	must.Equal(t, "the witness's max_bytes", witness.Config.MaxBytes, 1<<20)
	must.Equal(t, "old copies were dropped", witness.State.FirstSeq > 1, true)
}
