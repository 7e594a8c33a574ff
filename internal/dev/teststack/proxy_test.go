package teststack

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/semelhq/semel/internal/dev/must"
)

// A writer stores note in one transaction, in one of the ways that clients do.
type writer func(ctx context.Context, conn *pgx.Conn, table, note string) error

var writers = map[string]writer{
	"tx.Commit": func(ctx context.Context, conn *pgx.Conn, table, note string) error {
		return pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error {
			_, err := tx.Exec(ctx, "insert into "+table+" values ($1)", note)
			return err
		})
	},
	"one batch": func(ctx context.Context, conn *pgx.Conn, table, note string) error {
		return sendWrites(ctx, conn, table, note, "begin")
	},
	"last of two batches": func(ctx context.Context, conn *pgx.Conn, table, note string) error {
		var reads pgx.Batch
		reads.Queue("begin")
		reads.Queue("select 'x; commit'")
		if err := conn.SendBatch(ctx, &reads).Close(); err != nil {
			return err
		}
		return sendWrites(ctx, conn, table, note, "select 1")
	},
}

func sendWrites(ctx context.Context, conn *pgx.Conn, table, note, first string) error {
	var batch pgx.Batch
	batch.Queue(first)
	batch.Queue("insert into "+table+" values ($1)", note)
	batch.Queue("commit")
	return conn.SendBatch(ctx, &batch).Close()
}

type notes struct {
	*Proxy
	direct *pgxpool.Pool
	table  string
}

func newNotes(t *testing.T) notes {
	t.Helper()
	s := Shared(t)
	n := notes{NewProxy(t, s.DatabaseURL), s.Pool(t), s.Namespace + ".notes"}
	_, err := n.direct.Exec(t.Context(), "create schema "+s.Namespace+"; create table "+n.table+" (note text check (note not like '%bad'))")
	must.Succeed(t, "create a table", err)
	return n
}

func (n notes) connect(t *testing.T, mode string) *pgx.Conn {
	t.Helper()
	url := strings.Replace(n.URL(), "sslmode=disable", "sslmode=prefer", 1)
	conn, err := pgx.Connect(t.Context(), url+"&default_query_exec_mode="+mode)
	must.Succeed(t, "connect through the proxy", err)
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn
}

// stored waits for every writer's transaction to end, and lists the notes.
func (n notes) stored(t *testing.T) (all string) {
	t.Helper()
	must.Succeed(t, "read the notes", pgx.BeginFunc(t.Context(), n.direct, func(tx pgx.Tx) error {
		if _, err := tx.Exec(t.Context(), "lock "+n.table); err != nil {
			return err
		}
		return tx.QueryRow(t.Context(), "select coalesce(string_agg(note, ' ' order by note), '') from "+n.table).Scan(&all)
	}))
	return all
}

func awaitClosed(t *testing.T, happened <-chan struct{}) {
	t.Helper()
	Eventually(t, "the proxy to cut", func() bool {
		select {
		case <-happened:
			return true
		default:
			return false
		}
	})
}

func TestDoubtfulCommits(t *testing.T) {
	t.Parallel()
	orders := map[string]struct {
		give func(*Proxy, string) <-chan struct{}
		want string
	}{
		"reply lost":  {(*Proxy).LoseCommitReply, "before target target-again"},
		"commit lost": {(*Proxy).LoseCommit, "before target-again"},
	}
	for _, mode := range []string{"cache_statement", "exec", "simple_protocol"} {
		for how, write := range writers {
			for what, order := range orders {
				t.Run(fmt.Sprint(mode, "/", how, "/", what), func(t *testing.T) {
					t.Parallel()
					n := newNotes(t)
					conn, happened := n.connect(t, mode), order.give(n.Proxy, "target")
					_, err := conn.Exec(t.Context(), "select $1::text", "target")
					must.Succeed(t, "mention the match outside a transaction", err)
					must.Succeed(t, "write another note", write(t.Context(), conn, n.table, "before"))

					if write(t.Context(), conn, n.table, "target") == nil {
						t.Fatal("the client learned of the commit")
					}
					awaitClosed(t, happened)
					must.Succeed(t, "write once more", write(t.Context(), n.connect(t, mode), n.table, "target-again"))
					if got := n.stored(t); got != order.want {
						t.Errorf("stored %q, want %q", got, order.want)
					}
				})
			}
		}
	}
}

func TestAFailedTransactionLeavesTheOrderStanding(t *testing.T) {
	t.Parallel()
	n, write := newNotes(t), writers["one batch"]
	conn, happened := n.connect(t, "cache_statement"), n.LoseCommitReply("target")
	if err := write(t.Context(), conn, n.table, "target-bad"); !strings.Contains(fmt.Sprint(err), "check constraint") {
		t.Fatalf("the bad note gave %v", err)
	}
	_, err := conn.Exec(t.Context(), "rollback")
	must.Succeed(t, "roll back", err)
	if write(t.Context(), conn, n.table, "target") == nil {
		t.Fatal("the client learned of the commit")
	}
	awaitClosed(t, happened)
	if got := n.stored(t); got != "target" {
		t.Errorf("stored %q", got)
	}
}

func TestAStatementPreparedEarlierMatches(t *testing.T) {
	t.Parallel()
	n, write := newNotes(t), writers["one batch"]
	conn := n.connect(t, "cache_statement")
	must.Succeed(t, "write a note", write(t.Context(), conn, n.table, "first"))
	happened := n.LoseCommit("insert into")
	if write(t.Context(), conn, n.table, "second") == nil {
		t.Fatal("the second note was confirmed")
	}
	awaitClosed(t, happened)
	if got := n.stored(t); got != "first" {
		t.Errorf("stored %q", got)
	}
}
