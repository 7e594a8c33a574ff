package cli

import (
	"context"
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/semelhq/semel/internal/dev/teststack"
)

func TestOnlyALackOfPrivilegeIsSentToTheOwner(t *testing.T) {
	t.Parallel()
	stack := teststack.Shared(t)
	name, owner := stack.Namespace, stack.Pool(t)
	asOwner := func(sql string) {
		t.Helper()
		if _, err := owner.Exec(context.Background(), fmt.Sprintf(sql, name)); err != nil {
			t.Fatal(err)
		}
	}
	asOwner("CREATE ROLE %s LOGIN PASSWORD 'hunter2'")
	t.Cleanup(func() { asOwner("DROP OWNED BY %[1]s CASCADE; DROP ROLE %[1]s") })
	address, err := url.Parse(stack.DatabaseURL)
	if err != nil {
		t.Fatal(err)
	}
	address.User = url.UserPassword(name, "hunter2")
	install := func() result {
		return run(t, "", "relay", "--install", "--database", address.String(), "--namespace", name)
	}
	file := tempFile(t, fmt.Sprintf("database: %q\nnats: %q\nnamespace: %s\nlisten: 127.0.0.1:%d", address, stack.NATSURL, name, teststack.FreePort(t)))

	install().is(1, "permission denied", "owner run what --print-ddl prints")
	run(t, "", "migrate", "-c", file).is(1, "permission denied", "must own the schema")
	run(t, "", "serve", "-c", file).is(1, "permission denied", "must own the schema")
	asOwner("CREATE SCHEMA %[1]s AUTHORIZATION %[1]s")
	run(t, "", "migrate", "-c", file).is(0, "up to date")

	address.Host = fmt.Sprintf("127.0.0.1:%d", teststack.FreePort(t))
	if r := install().is(1, "PostgreSQL is running"); strings.Contains(r.stderr, "owner") || strings.Contains(r.stderr, "hunter2") {
		t.Errorf("with no server it says %s", r.stderr)
	}
}
