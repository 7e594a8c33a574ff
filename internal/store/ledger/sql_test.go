package ledger

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/teststack"
	"github.com/semelhq/semel/migrations"
)

// A plan outlives the size of the table that it was made for, so each must be right at every size.
func TestStatementsUseTheirIndexes(t *testing.T) {
	const fill = `
		INSERT INTO intents SELECT now(), now(), CASE WHEN n % 100 = 0 THEN now() END, CASE WHEN n % 100 = 1 THEN now() END,
			1, false, 'i' || n, 'bot', 'pay', '', 'succeeded', '', '', '', '' FROM generate_series(1, ROWS) n;
		INSERT INTO payloads SELECT id, '', '', '' FROM intents;
		INSERT INTO plans SELECT now(), now(), 1, id, 'bot', 'running', '' FROM intents;
		INSERT INTO journal SELECT now(), 1, 1, id, 'running' FROM intents;
		INSERT INTO cases SELECT now(), now(), false, call_at IS NOT NULL, id, '', '', '', '', id, id, '' FROM intents;
		ANALYZE intents, payloads, plans, journal, cases`
	for name, setUp := range map[string]string{
		"new": "", "empty": strings.Replace(fill, "ROWS", "0", 1), "tiny": strings.Replace(fill, "ROWS", "2", 1), "large": strings.Replace(fill, "ROWS", "20000", 1),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			stack := teststack.Shared(t)
			pool := stack.Pool(t)
			if _, err := migrations.Apply(t.Context(), pool, stack.Namespace); err != nil {
				t.Fatal(err)
			}
			l := &Ledger{schema: stack.Namespace}
			err := pgx.BeginFunc(t.Context(), pool, func(tx pgx.Tx) error {
				if _, err := tx.Exec(t.Context(), "SET LOCAL search_path = "+stack.Namespace+";"+setUp+";"+settings); err != nil {
					return err
				}
				for statement, indexes := range map[string]string{
					selectIntents: "intents_pkey payloads_pkey", selectFamilies: "intents_pkey payloads_pkey",
					selectPlans: "plans_pkey payloads_pkey", selectCases: "cases_pkey", selectTopics: "cases_by_topic",
					updateIntents: "intents_pkey", findOwnEntry: "journal_pkey",
					selectDue: "intents_to_call intents_to_ask intents_to_check cases_to_escalate", selectAbandoned: "intents_to_call",

					waitingCalls.byFingerprint: "intents_waiting payloads_pkey", waitingCalls.byRequest: "intents_by_request",
					overdueCalls.byFingerprint: "intents_running payloads_pkey", overdueCalls.byRequest: "intents_by_request",
					selectProbe: "intents_to_call",
				} {
					plan := explain(t, tx, l.sql(statement))
					for index := range strings.FieldsSeq(indexes) {
						if !regexp.MustCompile(`using ` + index + ` .*\n *Index Cond`).MatchString(plan) {
							t.Errorf("no search of %s in:\n%s", index, plan)
						}
					}
				}
				return nil
			})
			if err != nil {
				t.Fatal(err)
			}
		})
	}
}

// Every admission makes these searches. An index that looked cheaper when few intents ran would cost each a walk through all that run.
func TestNoOtherIndexCanFindOverdueCalls(t *testing.T) {
	l := openByHand(t)
	for index, statement := range map[string]string{"intents_running": overdueCalls.byFingerprint, "intents_by_request": overdueCalls.byRequest} {
		tx := must.Get(l.config.Pool.Begin(t.Context()))(t)
		must.Get(tx.Exec(t.Context(), l.sql(`DROP INDEX {schema}.`+index+`;`+settings)))(t)
		must.Contain(t, explain(t, tx, l.sql(statement)), "Seq Scan on intents")
		must.NoError(t, tx.Rollback(t.Context()))
	}
}

func explain(t *testing.T, tx pgx.Tx, statement string) string {
	prepared, err := tx.Prepare(t.Context(), "explained", statement)
	if err != nil {
		t.Fatal(err)
	}
	nulls := strings.Repeat(", NULL", len(prepared.ParamOIDs))[1:]
	rows, _ := tx.Query(t.Context(), fmt.Sprintf("EXPLAIN (COSTS OFF) EXECUTE explained (%s)", nulls), pgx.QueryExecModeSimpleProtocol)
	lines, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if err != nil {
		t.Fatal(err)
	}
	if err := tx.Conn().Deallocate(t.Context(), "explained"); err != nil {
		t.Fatal(err)
	}
	return strings.Join(lines, "\n")
}
