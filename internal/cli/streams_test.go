package cli

import (
	"fmt"
	"testing"

	"github.com/semelhq/semel/consumer"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/teststack"
)

func TestStreamsMoveToAnotherDatabaseOnlyOnPurpose(t *testing.T) {
	t.Parallel()
	stack := teststack.Shared(t)
	file := tempFile(t, fmt.Sprintf("database: %q\nnats: %q\nnamespace: %s\nlisten: 127.0.0.1:%d", stack.DatabaseURL, stack.NATSURL, stack.Namespace, teststack.FreePort(t)))
	run(t, "", "streams", "bind", "-c", file).is(1, "not migrated")
	run(t, "", "migrate", "-c", file).is(0)
	run(t, "", "streams", "bind", "-c", file).is(1, "does not exist")

	js, other := stack.JetStream(t), consumer.Streams{Namespace: stack.Namespace, Ledger: consumer.Ledger{ID: "1", Database: "db:5432/other"}}
	must.NoError(t, other.Ensure(t.Context(), js))
	run(t, "", "serve", "-c", file).is(1, "db:5432/other", "/postgres", "semel streams bind")
	run(t, "", "streams", "bind", "-c", file).is(1, "db:5432/other", "--yes")
	must.NoError(t, other.Ensure(t.Context(), js))
	run(t, "", "streams", "bind", "-c", file, "--yes").is(0, "are bound to")
	run(t, "", "streams", "bind", "-c", file).is(0, "are bound to")
	if other.Ensure(t.Context(), js) == nil {
		t.Error("the first database is still let in")
	}
}
