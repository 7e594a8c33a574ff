package ledger_test

import (
	"strings"
	"testing"

	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/internal/dev/must"
)

func TestAKeptFamilyShowsWhatOthersHaveChanged(t *testing.T) {
	b := open(t)
	must.NoError(t, b.admitTexts(t.Context(), `{"id": "p", "steps": [{"name": "a", "tool": "none"}]}`, `{"id": "model", "tool": "none"}`)[0].Err)
	want := func(after, sql string, members int, reference string) {
		t.Helper()
		must.NoError(t, b.exec(sql))
		snap := must.Get(b.Read(t.Context(), record.FamilyKey.Of("p")))(t)
		must.Equal(t, "the members after "+after, len(snap.Intents.All()), members)
		if it := snap.Intents.Get("p~a"); it != nil {
			must.Equal(t, "the reference after "+after, it.Reference, reference)
		}
	}
	// These name the journal's columns as the first release does.
	const journal = `INSERT INTO {schema}.journal (id, version, at, state, notes, token) SELECT id, version, now(), state, NULL, 0 FROM {schema}.intents WHERE id = 'p~a'`
	want("admission", "", 0, "")
	want("a new step", `UPDATE {schema}.intents SET id = 'p~a' WHERE id = 'model'; UPDATE {schema}.payloads SET id = 'p~a' WHERE id = 'model';`+journal, 1, "")

	slow := must.Get(b.pool.Begin(t.Context()))(t)
	defer func() { _ = slow.Rollback(t.Context()) }()
	must.Get(slow.Exec(t.Context(), strings.ReplaceAll(`UPDATE {schema}.intents SET version = 2, reference = 'slow';`+journal, "{schema}", b.schema)))(t)
	want("a later transaction has ended first", `SELECT pg_current_xact_id()`, 1, "")
	must.NoError(t, slow.Commit(t.Context()))
	want("the slow one has ended", "", 1, "slow")

	const noEntries = `DELETE FROM {schema}.journal;`
	want("a repair", noEntries+`UPDATE {schema}.intents SET reference = 'repaired'; UPDATE {schema}.incarnation SET epoch = epoch + 1, writer = pg_current_xact_id()::xid`, 1, "repaired")
	want("a restore", `UPDATE {schema}.intents SET reference = 'restored'; UPDATE {schema}.plans SET version = version`, 1, "restored")
	want("pruning", `DELETE FROM {schema}.intents; DELETE FROM {schema}.plans`, 0, "")
}
