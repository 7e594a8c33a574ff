package ledger

import (
	"regexp"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/semelhq/semel/internal/dev/teststack"
	"github.com/semelhq/semel/migrations"
)

func TestPruningUsesItsIndexes(t *testing.T) {
	t.Parallel()
	stack := teststack.Shared(t)
	pool := stack.Pool(t)
	if _, err := migrations.Apply(t.Context(), pool, stack.Namespace); err != nil {
		t.Fatal(err)
	}
	l := &Ledger{schema: stack.Namespace}
	wanted := map[string]string{selectCandidates[OldIntents]: "intents_by_state", deleteCases: "cases_pkey"}
	for i, index := range []string{"intents_pkey", "plans_pkey", "payloads_pkey", "journal_pkey", "cases_by_subject"} {
		wanted[deleteByID[i]] = index
	}
	err := pgx.BeginFunc(t.Context(), pool, func(tx pgx.Tx) error {
		_, err := tx.Exec(t.Context(), settings)
		for statement, index := range wanted {
			if plan := explain(t, tx, l.sql(statement)); !regexp.MustCompile(`using ` + index + ` .*\n *Index Cond`).MatchString(plan) {
				t.Errorf("no search of %s in:\n%s", index, plan)
			}
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}
