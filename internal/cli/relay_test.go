package cli

import (
	"context"
	"net/url"
	"strings"
	"testing"

	"github.com/semelhq/semel/internal/dev/teststack"
)

func TestRelay(t *testing.T) {
	w := newWorld(t)
	namespace, own := w.Namespace, w.Pool(t)
	must := func(_ any, err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	must(own.Exec(t.Context(), "CREATE DATABASE "+namespace))
	t.Cleanup(func() { must(own.Exec(context.Background(), "DROP DATABASE "+namespace+" WITH (FORCE)")) })
	address, err := url.Parse(w.DatabaseURL)
	must(nil, err)
	address.Path = namespace
	app := (&teststack.Stack{DatabaseURL: address.String()}).Pool(t)
	relay := []string{"relay", "--database", address.String(), "--nats", w.NATSURL, "--namespace", namespace}

	run(t, "", relay...).is(1, "semel relay --install")
	run(t, "", append(relay, "--install")...).is(0, "grant_publish")
	must(app.Exec(t.Context(), run(t, "", "relay", "--print-ddl", "--namespace", "printed").stdout))
	var tables string
	must(nil, app.QueryRow(t.Context(), "SELECT string_agg(tablename, ' ' ORDER BY tablename) FROM pg_tables WHERE schemaname IN ($1, 'printed')", namespace).Scan(&tables))
	if tables != "intake intake publishers publishers" {
		t.Errorf("the two schemas have the tables %s", tables)
	}

	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var log strings.Builder
	code := make(chan int, 1)
	go func() { code <- Run(ctx, relay, nil, &log, &log) }()
	must(app.Exec(t.Context(), "SELECT "+namespace+`.publish('bot', '{"id": "a", "tool": "pay", "args": {"order": "relayed"}}')`))
	teststack.Eventually(t, "the effect", func() bool { return w.Provider.Effects("relayed") > 0 })
	stop()
	if code := <-code; code != 0 || !strings.Contains(log.String(), "relaying") || strings.Contains(log.String(), "://") {
		t.Errorf("exit code %d, after %s", code, &log)
	}
	w.effects(map[string]int{"relayed": 1})
}

func TestRelayRefusesBadInputAndQuotesNoPassword(t *testing.T) {
	t.Parallel()
	stack := teststack.Shared(t)
	address, err := url.Parse(stack.DatabaseURL)
	if err != nil {
		t.Fatal(err)
	}
	address.User = url.UserPassword("nobody", "hunter2")
	for _, c := range []struct {
		code           int
		want           string
		database, nats string
	}{
		{2, "SEMEL_RELAY_DATABASE_URL", " ", stack.NATSURL},
		{2, "SEMEL_RELAY_NATS_URL", stack.DatabaseURL, " "},
		{2, "percent-encoded", "postgres://me:hunter2%@127.0.0.1:port/shop", stack.NATSURL},
		{2, "percent-encoded", stack.DatabaseURL, "nats://me:hunter2%@127.0.0.1:port"},
		{1, "check the database's URL", address.String(), stack.NATSURL},
	} {
		if r := run(t, "", "relay", "--database", c.database, "--nats", c.nats).is(c.code, c.want); strings.Contains(r.stderr, "hunter2") {
			t.Errorf("the password is in %q", r.stderr)
		}
	}
	run(t, "", "relay", "--print-ddl", "--namespace", "a$$b").is(2, "cannot be a namespace")
}
