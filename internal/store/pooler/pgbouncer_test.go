//go:build pgbouncer

package pooler_test

import (
	"testing"

	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/teststack"
)

func TestTheEncodingHoldsBehindPgBouncer(t *testing.T) {
	t.Parallel()
	d := newDatabase(t, "UTF8")
	d.migrate()
	d.exec(insert, id)
	d.setDefault("client_encoding = LATIN1")
	address := d.PgBouncer(t)
	pool, other := pinned(t, address), (&teststack.Stack{DatabaseURL: address + "?default_query_exec_mode=exec"}).Pool(t)
	for range 8 {
		// The other client holds a server connection, so the pinned one meets more than its first.
		tx := must.Get(other.Begin(t.Context()))(t)
		wantStored(t, pool)
		var encoding string
		must.NoError(t, tx.QueryRow(t.Context(), "SHOW client_encoding").Scan(&encoding))
		must.NoError(t, tx.Rollback(t.Context()))
		must.Equal(t, "another client's encoding", encoding, "LATIN1")
	}
}
