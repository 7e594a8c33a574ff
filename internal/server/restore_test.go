package server_test

import (
	"net/http"
	"strconv"
	"testing"

	"github.com/semelhq/semel/intent"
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
	before.kill()
	_, err := f.Pool(t).Exec(t.Context(), "DROP SCHEMA "+f.Namespace+" CASCADE")
	must(t, err)
	_, err = server.Migrate(t.Context(), f.hostedConfig("", "", ""))
	must(t, err)

	after := f.start(tools)
	equal(t, "the import", after.call(http.MethodPost, "/v1/dead/import", operatorToken,
		`{"messages": [{"agent": "bot", "intent": `+strconv.Quote(intentFor("imported", "keyless"))+`}]}`, nil), http.StatusOK)
	for id, name := range sent {
		equal(t, id+" was seen before", after.submit(id, name).SeenBefore, id == "imported")
	}
	after.until("keyed", intent.Succeeded)
	after.until("keyless", intent.Succeeded)
	after.until("imported", intent.Unknown)
	f.counts("keyed", 2, 1)
	f.counts("keyless", 2, 2)
	f.counts("imported", 1, 1)
}
