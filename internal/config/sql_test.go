package config

import (
	"strings"
	"testing"

	"github.com/semelhq/semel/internal/dev/must"
)

func TestBadSQLTools(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		`sql: {}`:                                                  "query: is missing",
		`sql: {query: "-- nothing"}`:                               "has no statement",
		`sql: {query: "SELECT 1; SELECT 2"}`:                       "more than one statement",
		`sql: {query: "/* a /* b */ */ commit"}`:                   "cannot be COMMIT",
		`sql: {query: "SELECT 'a"}`:                                "never closed",
		`sql: {query: "SELECT $2", params: [args.a]}`:              "uses $2, but params has 1",
		`sql: {query: "SELECT '$1'", params: [args.a]}`:            "does not use $1",
		`sql: {query: "SELECT {{ args.a }}"}`:                      "is never a template",
		`sql: {query: "SELECT '{{ args.a }}'"}`:                    "is never a template",
		`sql: {query: "SELECT $1", params: [response.body]}`:       "params[1]",
		`sql: {query: SELECT 1, rows: -1}`:                         "rows: must be a whole number from 0",
		`sql: {query: SELECT 1, isolation: snapshot}`:              "isolation: cannot be",
		`sql: {query: SELECT 1, database: ""}`:                     "must be a PostgreSQL URL",
		`sql: {query: SELECT 1, database: {max_conns: 2}}`:         "has no URL",
		`sql: {query: SELECT 1, database: "postgres://u:p@h:x/d"}`: "URL cannot be read",
		`sql: {query: SELECT 1, row: 1}`:                           `unknown key "row"`,
		`sql: {query: SELECT 1}, idempotency: {retention: 1h}`:     "idempotency: a sql tool needs none",
		`sql: {query: SELECT 1}, lookup: {found: "true"}`:          "lookup: a sql tool needs none",
		`sql: {query: SELECT 1}, classify: []`:                     "comes from the database's error code",
	} {
		refused(t, "tools: {t: {"+text+"}}", want)
	}
}

func TestSemicolonsThatEndNoStatement(t *testing.T) {
	t.Parallel()
	c := parse(t, `
tools:
  t:
    sql:
      query: |
        SELECT ';', E'\';', "a;b", $$;$2$$, $x$ $$ ; $x$, '{{1,2},{3,4}}', a$2, $1 -- ; $3
        /* ; */ FROM t;
      params: args.a
`)
	if c.Tools["t"].Contract.Lookup == nil {
		t.Error("the tool has no lookup")
	}
}

func TestSQLDigestCoversTheDatabaseAndNotItsPassword(t *testing.T) {
	t.Parallel()
	digest := func(url, more string) string {
		c := parse(t, `tools: {t: {sql: {query: SELECT 1, database: "`+url+`"}`+more+`}}`)
		if _, password, _ := strings.Cut(strings.Split(url, "@")[0], "//u:"); !c.Secrets.Holds(password) {
			t.Errorf("the password of %s is no secret", url)
		}
		request, err := c.Tools["t"].Driver.Prepare(callWith(`{}`))
		if err != nil {
			t.Fatal(err)
		}
		return request.Digest().String()
	}
	first := digest("postgres://u:password1@db.example/app", "")
	must.DeepEqual(t, digest("postgres://u:password2@db.example:5432/app?sslmode=require", "") == first, true)
	must.DeepEqual(t, digest("postgres://u:password1@db.example/other", "") == first, false)
	must.DeepEqual(t, digest("postgres://u:password1@new.example/app", "") == first, false)
	must.DeepEqual(t, digest("postgres://u:password1@new.example/app", ", account: app"), digest("postgres://u:password1@db.example/app", ", account: app"))
}
