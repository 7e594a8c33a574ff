package cli

import (
	"context"
	"fmt"
	"io"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/semelhq/semel/internal/dev/teststack"
)

func loginFlags(login *teststack.Login) []string {
	return []string{"--nats-creds", login.Creds, "--nats-ca", login.CA, "--nats-cert", login.Cert, "--nats-key", login.Key}
}

func TestImportFromASecuredBroker(t *testing.T) {
	w := newWorld(t)
	var login *teststack.Login
	w.Stack, login = teststack.Secured(t)
	name, _ := w.oldStream("OLD", jetstream.StreamConfig{}, `{"order": "a", "n": 1}`)
	mapping := tempFile(t, testMap)
	w.importing(name, "--map", mapping).is(1, "--nats-ca")
	w.importing(name, "--nats-creds", login.Key).is(2, "--nats-creds holds no user JWT")
	w.importing(name, "--nats-ca", login.Creds).is(2, "holds no certificate")
	w.importing(name, "--nats-key", login.Key).is(2, "give --nats-cert")
	w.importing(name, "--nats-cert", login.Cert).is(2, "its private key")
	w.importing(name, append(loginFlags(login), "--map", mapping)...).is(0, "1 imported")

	file := tempFile(t, fmt.Sprintf("nats: {url: %q, creds: %q, tls: {ca: %q, cert: %q, key: %q}}\ntools: {pay: {http: {url: %q}}}",
		w.NATSURL, login.Creds, login.CA, login.Cert, login.Key, w.Provider.URL()))
	w.sam("dead import --stream "+name, "--map", mapping, "--config", file).is(0, "1 skipped")
}

func TestRelayToASecuredBroker(t *testing.T) {
	t.Parallel()
	stack, login := teststack.Secured(t)
	relayReaches(t, stack, stack.DatabaseURL, loginFlags(login)...)
}

// relayReaches wants a row of the outbox to come out on the broker.
func relayReaches(t *testing.T, stack *teststack.Stack, database string, flags ...string) {
	relay := append([]string{"relay", "--database", database, "--nats", stack.NATSURL, "--namespace", stack.Namespace}, flags...)
	run(t, "", append(relay, "--install")...).is(0)
	conn := stack.JetStream(t).Conn()
	intents, err := conn.SubscribeSync(stack.Namespace + ".intents.bot")
	if err == nil {
		err = conn.Flush()
	}
	if err == nil {
		_, err = stack.Pool(t).Exec(t.Context(), "SELECT "+stack.Namespace+`.publish('bot', '{"id": "a", "tool": "pay"}')`)
	}
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan int, 1)
	defer func() { stop(); <-ended }()
	go func() { ended <- Run(ctx, relay, nil, io.Discard, t.Output()) }()
	teststack.Eventually(t, "the intent", func() bool {
		n, _, _ := intents.Pending()
		return n > 0
	})
}
