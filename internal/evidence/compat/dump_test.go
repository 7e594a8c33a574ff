package compat

import (
	"fmt"
	"path/filepath"
	"regexp"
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

// load makes the schema as it was, from the migrations that the dump had seen, and fills it.
func load(t testing.TB, pool *pgxpool.Pool, schema, dump string) {
	t.Helper()
	blocks := copyBlock.FindAllStringSubmatch(dump, -1)
	ddl := fmt.Sprintf(`CREATE SCHEMA %[1]s; SET LOCAL search_path = %[1]s;
		CREATE TABLE migrations (version integer PRIMARY KEY, name text NOT NULL, applied_at timestamptz NOT NULL DEFAULT now());`, pgx.Identifier{schema}.Sanitize())
	for _, block := range blocks {
		if block[2] == "migrations" {
			for _, name := range migrationName.FindAllString(block[3], -1) {
				ddl += "\n" + read(t, migrationsFolder, name)
			}
		}
	}
	must.NoError(t, pgx.BeginFunc(t.Context(), pool, func(tx pgx.Tx) error {
		_, err := tx.Exec(t.Context(), ddl)
		for i := 0; i < len(blocks) && err == nil; i++ {
			_, err = tx.Conn().PgConn().CopyFrom(t.Context(), strings.NewReader(blocks[i][3]), blocks[i][1])
		}
		return err
	}))
}
