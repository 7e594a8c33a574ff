package library_test

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/teststack"
)

// These are the receipts as a client in another language sees them.
func TestReceiptsOnTheWire(t *testing.T) {
	s := newClientSite(t, teststack.Shared)
	s.serve()
	conn := s.conn()
	receipts, err := conn.SubscribeSync(s.Namespace + ".receipts.>")
	must.NoError(s.T, err)
	send := func(token, body string) {
		must.NoError(s.T, conn.PublishMsg(&nats.Msg{Subject: s.Namespace + ".intents.bot", Header: nats.Header{"Semel-Receipt": {token}}, Data: []byte(body)}))
	}
	for _, ignored := range []string{"", "a.b", "*", ">", "a b", "a-b", "é", strings.Repeat("a", 65)} {
		send(ignored, `{"id":"ignored","tool":"echo"}`)
	}
	s.awaitEffect("ignored")

	for _, c := range []struct{ token, body, key, table string }{
		{"1", `{"id":"a","tool":"slow"}`, "intent", "intents WHERE id = 'a'"},
		{"Z", `{"id":"a","tool":"echo"}`, "conflict", "intents WHERE id = 'a'"},
		{strings.Repeat("a", 64), `{"id":"p","steps":[{"name":"one","tool":"echo"}]}`, "plan", "plans"},
		{"bad", `{"id":`, "unreadable", "dead_letters"},
		{"bad", `{"id":`, "unreadable", "dead_letters"},
	} {
		send(c.token, c.body)
		msg, err := receipts.NextMsgWithContext(s.ctx)
		must.NoError(s.T, err)
		var receipt map[string]json.RawMessage
		must.NoError(s.T, json.Unmarshal(msg.Data, &receipt))
		if msg.Subject != s.Namespace+".receipts.bot."+c.token || !slices.Equal(slices.Collect(maps.Keys(receipt)), []string{c.key}) || s.Count(c.table) != 1 {
			t.Errorf("%s got %s on %s, with %d rows in %s", c.body, msg.Data, msg.Subject, s.Count(c.table), c.table)
		}
	}
}

func TestReceiptLeavesOutALargeResult(t *testing.T) {
	s := newClientSite(t, teststack.Shared)
	s.serve()
	in := intent.Intent{ID: "a", Tool: "echo", Args: json.RawMessage(`{"text":"` + strings.Repeat("<", 400<<10) + `"}`)}
	client := s.client("bot")
	_, err := client.Do(s.ctx, in)
	must.NoError(s.T, err)
	if view, err := client.Publish(s.ctx, in); err != nil || !view.ResultOmitted || view.Result != nil {
		t.Errorf("%.200v, %v", view, err)
	}
}
