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
	sql := newStatements(stack.Namespace).prune
	wanted := map[string]string{sql.find[OldIntents]: "intents_by_state", sql.cases: "cases_pkey"}
	for i, index := range []string{"intents_pkey", "plans_pkey", "payloads_pkey", "journal_pkey", "cases_by_subject"} {
		wanted[sql.deletes[i]] = index
	}
	err := pgx.BeginFunc(t.Context(), pool, func(tx pgx.Tx) error {
		_, err := tx.Exec(t.Context(), settings)
		for statement, index := range wanted {
			if plan := explain(t, tx, statement); !regexp.MustCompile(`using ` + index + ` .*\n *Index Cond`).MatchString(plan) {
				t.Errorf("no search of %s in:\n%s", index, plan)
			}
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}
