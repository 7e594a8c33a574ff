package compat

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/semelhq/semel/internal/dev/must"
)

// The files of a fixture.
const (
	databaseFile = "database.sql"
	// answersFile is what the release that wrote the database said of it.
	answersFile = "answers.jsonl"
	// effectsFile is what the provider had done by then.
	effectsFile = "effects.jsonl"
)

var (
	copyBlock     = regexp.MustCompile(`(?ms)^(COPY (\w+) [^\n]*);\n(.*?)^\\\.$`)
	migrationName = regexp.MustCompile(`\S+\.sql`)
)

// fixtures lists their folders, oldest first.
func fixtures(t *testing.T) []string {
	t.Helper()
	folders, err := filepath.Glob("testdata/stored/*")
	must.NoError(t, err)
	if len(folders) == 0 {
		t.Fatal("no database is stored in testdata/stored; see docs/compatibility.md")
	}
	return folders
}

// dump writes the rows of every table, as a transaction sees them, with no schema's name.
func dump(t testing.TB, tx pgx.Tx, schema string) string {
	t.Helper()
	rows, _ := tx.Query(t.Context(), `SELECT table_name::text, string_agg(quote_ident(column_name), ', ' ORDER BY ordinal_position)
		FROM information_schema.columns WHERE table_schema = $1 GROUP BY 1 ORDER BY 1`, schema) // the rows carry the error
	tables, err := pgx.CollectRows(rows, pgx.RowToStructByPos[struct{ Name, Columns string }])
	must.NoError(t, err)
	var out strings.Builder
	for _, table := range tables {
		fmt.Fprintf(&out, "COPY %s (%s) FROM STDIN;\n", table.Name, table.Columns)
		_, err := tx.Conn().PgConn().CopyTo(t.Context(), &out, fmt.Sprintf("COPY %s (%s) TO STDOUT", pgx.Identifier{schema, table.Name}.Sanitize(), table.Columns))
		must.NoError(t, err)
		out.WriteString("\\.\n")
	}
	return out.String()
}

// adoptIncarnation makes a loaded database look like one that is upgraded in place. It would
// otherwise count as a restore, and wait for a repair from a witness that the fixture lacks.
const adoptIncarnation = `UPDATE incarnation SET started = pg_postmaster_start_time(), writer = pg_current_xact_id()::xid,
	database = (SELECT oid FROM pg_database WHERE datname = current_database())`

// load makes the schema as it was, from the migrations that the dump had seen, and fills it.
func load(t testing.TB, pool *pgxpool.Pool, schema, dump string) {
	t.Helper()
	blocks := copyBlock.FindAllStringSubmatch(dump, -1)
	ddl := fmt.Sprintf(`CREATE SCHEMA %[1]s; SET LOCAL search_path = %[1]s;
		CREATE TABLE migrations (version integer PRIMARY KEY, name text NOT NULL, applied_at timestamptz NOT NULL DEFAULT now());`, pgx.Identifier{schema}.Sanitize())
	must.NoError(t, pgx.BeginFunc(t.Context(), pool, func(tx pgx.Tx) error {
		exec := func(sql string) {
			_, err := tx.Exec(t.Context(), sql)
			must.NoError(t, err)
		}
		fill := func(block []string) {
			exec("DELETE FROM " + block[2]) // A migration may have made the table's one row.
			_, err := tx.Conn().PgConn().CopyFrom(t.Context(), strings.NewReader(block[3]), block[1])
			must.NoError(t, err)
		}
		exec(ddl)
		applied := blocks[slices.IndexFunc(blocks, func(block []string) bool { return block[2] == "migrations" })]
		fill(applied)
		for _, name := range migrationName.FindAllString(applied[3], -1) {
			exec(read(t, migrationsFolder, name))
		}
		for _, block := range blocks {
			fill(block)
			if block[2] == "incarnation" {
				exec(adoptIncarnation)
			}
		}
		return nil
	}))
}
