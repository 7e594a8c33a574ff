package ledger_test

import (
	"context"
	"testing"

	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/internal/store/ledger"
)

// The holder has no idle timeout, like an executor that froze halfway through sending a batch.
func TestSilentLockHolderIsEvicted(t *testing.T) {
	b := open(t)
	holder, err := b.pool.Begin(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = holder.Rollback(context.Background()) }()
	name, _ := record.ClaimKey.Of("a").Lock()
	if _, err := holder.Exec(t.Context(), "SELECT pg_advisory_xact_lock($1)", ledger.LockID(b.schema, name)); err != nil {
		t.Fatal(err)
	}
	if err := b.admit(t.Context(), "a")[0].Err; err != nil {
		t.Fatal(err)
	}
	if holder.Commit(t.Context()) == nil {
		t.Error("the holder could still commit, though another had taken its lock")
	}
}
