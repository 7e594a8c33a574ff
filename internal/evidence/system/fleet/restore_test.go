package fleet_test

import (
	"net/http"
	"strconv"
	"testing"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/teststack"
	"github.com/semelhq/semel/internal/server"
)

// This is what docs/operations.md says of intents that a restored database has never heard of.
func TestARestoreForgetsIntents(t *testing.T) {
	f := newFleet(t, teststack.Shared)
	const tools = `keyless: ` + patient + `, keyed: {http: {url: PAY}, timeout: 2m, idempotency: {header: Idempotency-Key, retention: 1h}}`
	sent := map[string]string{"keyed": "keyed", "keyless": "keyless", "imported": "keyless"}
	before := f.start(tools)
	for id, name := range sent {
		before.submit(id, name)
		before.until(id, intent.Succeeded)
	}
	before.Kill()
	_, err := f.Pool(t).Exec(t.Context(), "DROP SCHEMA "+f.Namespace+" CASCADE")
	must.NoError(t, err)
	_, err = server.Migrate(t.Context(), f.hostedConfig("", "", ""))
	must.NoError(t, err)

	after := f.start(tools)
	must.Equal(t, "the import", after.Call(http.MethodPost, "/v1/dead/import", operatorToken,
		`{"messages": [{"agent": "bot", "intent": `+strconv.Quote(intentFor("imported", "keyless"))+`}]}`, nil), http.StatusOK)
	for id, name := range sent {
		must.Equal(t, id+" was seen before", after.submit(id, name).SeenBefore, id == "imported")
	}
	after.until("keyed", intent.Succeeded)
	after.until("keyless", intent.Succeeded)
	after.until("imported", intent.Unknown)
	f.WantCounts("keyed", 2, 1)
	f.WantCounts("keyless", 2, 2)
	f.WantCounts("imported", 1, 1)
}
