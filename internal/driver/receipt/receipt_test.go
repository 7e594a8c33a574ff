package receipt_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/dev/testsite"
	"github.com/semelhq/semel/internal/dev/teststack"
	"github.com/semelhq/semel/internal/driver/receipt"
	"github.com/semelhq/semel/migrations"
	"github.com/semelhq/semel/tool"
)

func TestMain(m *testing.M) { teststack.Main(m) }

// A site is a database that has never had a receipt, with a table of effects in another schema.
type site struct {
	*testsite.Site
	book    *receipt.Book
	effects string
}

func newSite(t *testing.T) *site {
	t.Parallel()
	stack := teststack.Shared(t)
	s := &site{Site: testsite.Unmigrated(t, stack), effects: stack.Namespace + "_effects"}
	s.book = &receipt.Book{Pool: func() (*pgxpool.Pool, error) { return s.DB, nil }, Namespace: stack.Namespace, Tool: "t", Create: true}
	s.Exec("CREATE TABLE " + s.effects + " (n int UNIQUE DEFERRABLE INITIALLY DEFERRED)")
	t.Cleanup(func() { s.Exec("DROP TABLE " + s.effects) })
	return s
}

func (s *site) count(from string) int {
	s.T.Helper()
	return s.Number("SELECT count(*) FROM " + from)
}

// call has a key of its own for each attempt, as if every one followed a replay with a new key.
func call(id string, attempt int) intent.Call {
	return intent.Call{ID: id, Attempt: attempt, Key: fmt.Sprint(attempt), Args: intent.NewArgs([]byte(`{}`))}
}

// attempt makes an effect, and then does more.
func (s *site) attempt(ctx context.Context, c intent.Call, more func(pgx.Tx) error) tool.Reply {
	return s.book.Attempt(ctx, c, func(ctx context.Context, tx pgx.Tx) (tool.Outcome, error) {
		_, err := tx.Exec(ctx, "INSERT INTO "+s.effects+" VALUES (NULL)")
		if err == nil && more != nil {
			err = more(tx)
		}
		return tool.Outcome{Result: fmt.Appendf(nil, `"<%d>"`, c.Attempt)}, err
	})
}

func (s *site) want(reply tool.Reply, verdict classifier.Verdict, words string, effects int) {
	s.T.Helper()
	if got := s.count(s.effects); reply.Verdict != verdict || !strings.Contains(string(reply.Result)+reply.Detail, words) || got != effects {
		s.T.Errorf("got %s %s%s with %d effects; want %s, %q and %d", reply.Verdict, reply.Result, reply.Detail, got, verdict, words, effects)
	}
}

func (s *site) finds(answer tool.Answer, finding classifier.Finding, result string) {
	s.T.Helper()
	if answer.Finding != finding || string(answer.Result) != result {
		s.T.Errorf("got %s %s%s; want %s %s", answer.Finding, answer.Result, answer.Detail, finding, result)
	}
}

func TestFencesAndReceipts(t *testing.T) {
	s, ctx := newSite(t), t.Context()
	s.finds(s.book.Lookup(ctx, call("a", 2)), classifier.Fenced, "")
	s.finds(s.book.Lookup(ctx, call("a", 1)), classifier.Fenced, "") // a straggler does not lower the fence
	s.want(s.attempt(ctx, call("a", 1), nil), classifier.Transient, "fenced", 0)
	s.want(s.attempt(ctx, call("a", 2), nil), classifier.Transient, "fenced", 0)
	s.want(s.attempt(ctx, call("a", 3), nil), classifier.Succeeded, "<3>", 1)
	s.finds(s.book.Lookup(ctx, call("a", 9)), classifier.Found, `"<3>"`)
	s.want(s.attempt(ctx, call("a", 4), nil), classifier.Succeeded, "<3>", 1)
	s.want(s.attempt(ctx, call("a", 2), nil), classifier.Unknown, "attempt 3 has left a receipt", 1)
	s.want(s.attempt(ctx, call("b", 1), nil), classifier.Succeeded, "<1>", 2)
	if _, err := migrations.Apply(ctx, s.DB, s.Namespace); err != nil {
		t.Errorf("migrating a schema that has only receipts: %v", err)
	}
}

func TestALookupWaitsOutAnOpenTransaction(t *testing.T) {
	for _, level := range []pgx.TxIsoLevel{pgx.ReadCommitted, pgx.RepeatableRead, pgx.Serializable} {
		t.Run(string(level), func(t *testing.T) {
			s, ctx := newSite(t), t.Context()
			s.book.Isolation = level
			answers := make(chan tool.Answer, 1)
			lookUp := func(id string, end error) func(pgx.Tx) error {
				return func(tx pgx.Tx) error {
					var got pgx.TxIsoLevel
					if err := tx.QueryRow(ctx, "SHOW transaction_isolation").Scan(&got); got != level {
						t.Errorf("the level is %q: %v", got, err)
					}
					go func() { answers <- s.book.Lookup(ctx, call(id, 1)) }()
					teststack.Eventually(t, "the lookup to wait", func() bool {
						return s.count(fmt.Sprintf("pg_stat_activity WHERE %d = ANY(pg_blocking_pids(pid))", tx.Conn().PgConn().PID())) > 0
					})
					return end
				}
			}
			s.want(s.attempt(ctx, call("a", 1), lookUp("a", nil)), classifier.Succeeded, "<1>", 1)
			s.finds(<-answers, classifier.Found, `"<1>"`)
			s.want(s.attempt(ctx, call("b", 1), lookUp("b", errors.New("no"))), classifier.Transient, "no", 1)
			s.finds(<-answers, classifier.Fenced, "")
		})
	}
}

func TestFirstUseByManyAtOnce(t *testing.T) {
	s := newSite(t)
	s.book.Isolation = pgx.Serializable // receipts alone must not set them against each other
	var all sync.WaitGroup
	for i := range 40 {
		all.Go(func() {
			if reply := s.attempt(t.Context(), call(fmt.Sprint(i), 1), nil); reply.Verdict != classifier.Succeeded {
				t.Errorf("got %s: %s", reply.Verdict, reply.Detail)
			}
		})
	}
	all.Wait()
	if got := s.count(s.effects); got != 40 {
		t.Errorf("got %d effects", got)
	}
}

func TestWhatDoesNotCommit(t *testing.T) {
	s, ctx := newSite(t), t.Context()
	insert := "INSERT INTO " + s.effects + " VALUES (1)"
	run := func(statements ...string) func(pgx.Tx) error { // it swallows every error but the last
		return func(tx pgx.Tx) (err error) {
			for _, sql := range statements {
				_, err = tx.Exec(ctx, sql)
			}
			return err
		}
	}
	raise := func(code string) func(pgx.Tx) error { return run("DO $$ BEGIN RAISE SQLSTATE '" + code + "'; END $$") }
	for _, c := range []struct {
		more    func(pgx.Tx) error
		verdict classifier.Verdict
		words   string
	}{
		{run("SELECT 1/0"), classifier.Semantic, "division by zero"},
		{run(insert, insert), classifier.Semantic, "unique constraint"}, // deferred, so COMMIT fails
		{func(tx pgx.Tx) error { return tx.QueryRow(ctx, "SELECT WHERE false").Scan() }, classifier.Semantic, "no rows"},
		{raise("40P01"), classifier.Transient, "40P01"},
		{raise("40001"), classifier.Transient, "40001"},
		{run("SELECT pg_terminate_backend(pg_backend_pid())"), classifier.Transient, "terminating"},
		{raise("42501"), classifier.Fatal, "42501"},
		{run("TABLE no_such_table"), classifier.Fatal, "does not exist"},
		{func(tx pgx.Tx) error { _ = run("SELECT 1/0")(tx); return nil }, classifier.Fatal, "returned no error"},
		{func(tx pgx.Tx) error { return tx.Commit(ctx) }, classifier.Fatal, "cannot end its transaction"},
		{run("COMMIT"), classifier.Fatal, "cannot end its transaction"},
		{run("COMMIT", insert), classifier.Fatal, "cannot end its transaction"},
		{run("ROLLBACK", insert), classifier.Fatal, "cannot end its transaction"},
		{run("ROLLBACK AND CHAIN", insert), classifier.Fatal, "semel_guard"},
	} {
		s.want(s.attempt(ctx, call("a", 1), c.more), c.verdict, c.words, 0)
	}
	s.want(s.attempt(ctx, call("a", 1), func(tx pgx.Tx) error {
		defer func() { _ = tx.Rollback(ctx) }() // a common habit, and harmless
		_ = pgx.BeginFunc(ctx, tx, run(insert, "SELECT 1/0"))
		return pgx.BeginFunc(ctx, tx, run(insert))
	}), classifier.Succeeded, "<1>", 2)
}

func TestWorkThatIgnoresItsDeadlineIsCutOff(t *testing.T) {
	s := newSite(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	s.want(s.attempt(ctx, call("a", 1), func(pgx.Tx) error {
		cancel()
		s.finds(s.book.Lookup(t.Context(), call("a", 1)), classifier.Fenced, "")
		return nil
	}), classifier.Transient, "outlasted", 0)
}

func TestWorkThatHangsGivesItsConnectionBack(t *testing.T) {
	s := newSite(t)
	settings := s.DB.Config()
	settings.MaxConns, settings.MinConns = 1, 0
	small, err := pgxpool.NewWithConfig(t.Context(), settings)
	if err != nil {
		t.Fatal(err)
	}
	defer small.Close()
	s.book.Pool = func() (*pgxpool.Pool, error) { return small, nil }
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	s.want(s.attempt(ctx, call("a", 1), func(pgx.Tx) error {
		cancel()
		bounded, stop := context.WithTimeout(t.Context(), 15*time.Second)
		defer stop()
		s.finds(s.book.Lookup(bounded, call("a", 1)), classifier.Fenced, "")
		s.want(s.attempt(bounded, call("b", 1), nil), classifier.Succeeded, "<1>", 1)
		return nil
	}), classifier.Transient, "outlasted", 1)
}

func TestACommitThatGetsPastTheGuardIsNoRefusal(t *testing.T) {
	s, ctx := newSite(t), t.Context()
	s.want(s.attempt(ctx, call("a", 1), func(tx pgx.Tx) error {
		_, err := tx.Exec(ctx, "CLOSE ALL; COMMIT")
		return err
	}), classifier.Succeeded, "", 1)
	s.want(s.attempt(ctx, call("a", 2), nil), classifier.Succeeded, "", 1)
}

func TestAProcedureCannotCommit(t *testing.T) {
	s, ctx := newSite(t), t.Context()
	s.Exec("CREATE PROCEDURE " + s.effects + "_commit() LANGUAGE plpgsql AS $$ BEGIN COMMIT; END $$")
	defer s.Exec("DROP PROCEDURE " + s.effects + "_commit")
	s.want(s.attempt(ctx, call("a", 1), func(tx pgx.Tx) error {
		_, err := tx.Exec(ctx, "CALL "+s.effects+"_commit()")
		return err
	}), classifier.Fatal, "2D000", 0)
	s.finds(s.book.Lookup(ctx, call("a", 1)), classifier.Fenced, "")
}

func TestTheDocumentedTableWillDo(t *testing.T) {
	s := newSite(t)
	s.book.Create = false
	s.want(s.attempt(t.Context(), call("a", 1), nil), classifier.Fatal, "docs/sql.md", 0)
	s.finds(s.book.Lookup(t.Context(), call("a", 1)), classifier.Inconclusive, "")
	page, err := os.ReadFile("../../../docs/sql.md")
	ddl := regexp.MustCompile("(?s)```sql\r?\n(.*?)```").FindSubmatch(page)
	if ddl == nil {
		t.Fatalf("no DDL: %v", err)
	}
	s.Exec(strings.NewReplacer("tool_role", "CURRENT_USER", "semel", s.Namespace).Replace(string(ddl[1])))
	s.want(s.attempt(t.Context(), call("a", 1), nil), classifier.Succeeded, "<1>", 1)
}
