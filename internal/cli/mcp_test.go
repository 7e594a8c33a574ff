package cli

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestMCPWritesOnlyProtocolMessages(t *testing.T) {
	w := newWorld(t)
	const call = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"pay","arguments":{"order":"a"}}}` + "\n"
	for who, want := range map[string]string{"bot": `"structuredContent":{"id":"mcp-`, "sam": "use an agent's token"} {
		r := w.as(who, call, "mcp").is(0, want)
		if !json.Valid([]byte(r.stdout)) || strings.Count(r.stdout, "\n") != 1 || (r.stderr == "") != (who == "bot") {
			t.Errorf("as %s: %q, and on standard error %q", who, r.stdout, r.stderr)
		}
	}
	if err := w.Provider.AwaitEffects(t.Context(), "a", 1); err != nil {
		t.Fatal(err)
	}
	w.effects(map[string]int{"a": 1})
}
