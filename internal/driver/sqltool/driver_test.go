package sqltool_test

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/config"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/testsite"
	"github.com/semelhq/semel/internal/dev/teststack"
	"github.com/semelhq/semel/tool"
)

func TestMain(m *testing.M) { teststack.Main(m) }

// A site is a migrated namespace with a table of tickets, for which TICKETS stands.
type site struct{ *testsite.Site }

func newSite(t *testing.T) *site {
	t.Parallel()
	s := &site{testsite.New(t, teststack.Shared(t))}
	s.Exec(s.fill(`CREATE TABLE TICKETS (id bigint PRIMARY KEY, status text CHECK (status <> 'bad'));
		INSERT INTO TICKETS VALUES (1, 'open'), (2, 'open')`))
	return s
}

func (s *site) fill(text string) string {
	return strings.ReplaceAll(text, "TICKETS", s.Namespace+".tickets")
}

// tool reads a declaration, and only then learns of Semel's database, as under `semel dev`.
func (s *site) tool(declaration string) *tool.Tool {
	s.T.Helper()
	cfg, err := config.Parse("semel.yaml", fmt.Appendf(nil, "namespace: %s\ntools: {t: {%s}}", s.Namespace, s.fill(declaration)))
	must.NoError(s.T, err)
	cfg.Database.URL = s.DatabaseURL
	s.T.Cleanup(cfg.Close)
	return cfg.Tools["t"]
}

func (s *site) send(t *tool.Tool, args string) tool.Reply {
	s.T.Helper()
	request, err := t.Driver.Prepare(intent.Call{ID: rand.Text(), Attempt: 1, Args: intent.NewArgs([]byte(args))})
	must.NoError(s.T, err)
	ctx, cancel := context.WithTimeout(s.T.Context(), time.Minute)
	defer cancel()
	return request.Send(ctx)
}

func (s *site) statuses() (all string) {
	must.NoError(s.T, s.DB.QueryRow(s.T.Context(), s.fill("SELECT string_agg(status, ',' ORDER BY id) FROM TICKETS")).Scan(&all))
	return all
}

func TestValuesGoInAndComeOutExactly(t *testing.T) {
	s := newSite(t)
	for _, c := range []struct{ as, in, out string }{
		{"bigint", `9007199254740993`, ""},
		{"bigint", `1.5e3`, `1500`},
		{"numeric", `123456789012345678901234567890.10`, ""},
		{"numeric", `"NaN"`, ""},
		{"text", `""`, ""},
		{"text", `null`, ""},
		{"text", `"é'); DROP TABLE x; -- $2 {{ key }}"`, ""},
		{"boolean", `false`, ""},
		{"jsonb", `[9007199254740993]`, ""},
		{"json", `{"a":"b"}`, ""},
		{"jsonb", `"text"`, ""},
		{"text[]", `["a,b","c\"}\\","NULL",null,""]`, ""},
		{"bigint[]", `[[1,2],[3,9007199254740993]]`, ""},
		{"integer[]", `[]`, ""},
		{"timestamptz", `"2026-01-02T03:04:05.5+01:00"`, `"2026-01-02T02:04:05.5Z"`},
		{"date", `"2026-01-02"`, ""},
	} {
		if c.out == "" {
			c.out = c.in
		}
		reply := s.send(s.tool(`sql: {query: "SELECT $1::`+c.as+` AS v", params: [args.v]}`), `{"v":`+c.in+`}`)
		if want := `{"rows":[{"v":` + c.out + `}],"count":1}`; string(reply.Result) != want {
			t.Errorf("%s as %s: got %s %s, want %s", c.in, c.as, reply.Result, reply.Detail, want)
		}
	}
}

func TestADomainTakesWhatItsBaseTypeDoes(t *testing.T) {
	s := newSite(t)
	s.Exec(s.fill(`CREATE DOMAIN TICKETS_doc AS jsonb; CREATE DOMAIN TICKETS_nested AS TICKETS_doc; CREATE DOMAIN TICKETS_plain AS json;
		CREATE DOMAIN TICKETS_docs AS TICKETS_nested[]; CREATE DOMAIN TICKETS_count AS bigint; CREATE TYPE TICKETS_mood AS ENUM ('a', 'b')`))
	for as, values := range map[string][]string{
		"doc": {`[]`, `["a"]`, `"12"`, `"text"`, `{"a":true}`}, "nested": {`[]`, `"true"`}, "plain": {`[1]`},
		"doc[]": {`[[1,2],"3",{"a":[]}]`}, "docs": {`["1",[]]`}, "docs[]": {`[["1"],[[2],3]]`}, "count[]": {`[[1],[2]]`}, "mood[]": {`["a","b"]`},
	} {
		echo := s.tool(`sql: {query: "SELECT to_jsonb($1::TICKETS_` + as + `) AS v", params: [args.v]}, result: "response.body.rows[0].v"`)
		for _, value := range values {
			if reply := s.send(echo, `{"v":`+value+`}`); string(reply.Result) != value {
				t.Errorf("%s as %s: got %s %s", value, as, reply.Result, reply.Detail)
			}
		}
	}
}

func TestRefusalsLeaveNoEffect(t *testing.T) {
	s := newSite(t)
	const update = `sql: {query: "UPDATE TICKETS SET status = $1 WHERE id <= $2", params: [args.status, args.id], rows: 1}`
	for _, c := range []struct {
		declaration, args string
		verdict           classifier.Verdict
		words             string
	}{
		{update, `{"status":"done","id":2}`, classifier.Semantic, "touched 2 rows where it must touch 1"},
		{update, `{"status":"done","id":0}`, classifier.Semantic, "touched 0 rows"},
		{update, `{"status":"bad","id":1}`, classifier.Semantic, "check constraint"},
		{update, `{"status":"done","id":"1 OR true"}`, classifier.Semantic, "invalid input syntax"},
		{update, `{"status":"a\u0000b","id":1}`, classifier.Semantic, "0x00"},
		{update + ", effect: read", `{"status":"done","id":1}`, classifier.Fatal, "declared as read"},
		{`sql: {query: "DELETE FROM no_such_table"}`, `{}`, classifier.Fatal, "does not exist"},
		{`sql: {query: "DELETE FROM TICKETS RETURNING id, status AS id"}`, `{}`, classifier.Fatal, "two columns"},
		{`sql: {query: "DO $$ BEGIN DELETE FROM TICKETS; COMMIT; END $$"}`, `{}`, classifier.Fatal, "invalid transaction termination"},
	} {
		if reply := s.send(s.tool(c.declaration), c.args); reply.Verdict != c.verdict || !strings.Contains(reply.Detail, c.words) || s.statuses() != "open,open" {
			t.Errorf("%s with %s: got %s (%s), and the tickets are %s", c.declaration, c.args, reply.Verdict, reply.Detail, s.statuses())
		}
	}
	if reply := s.send(s.tool(update), `{"status":"done","id":1}`); string(reply.Result) != `{"rows":[],"count":1}` || s.statuses() != "done,open" {
		t.Errorf("got %+v, and the tickets are %s", reply, s.statuses())
	}
}

func TestABadValueIsToldFromABadStatement(t *testing.T) {
	s := newSite(t)
	s.Exec(s.fill(`CREATE INDEX ON TICKETS (status);
		CREATE FUNCTION TICKETS_broken(text) RETURNS void LANGUAGE plpgsql AS 'BEGIN SELECT $1; END';
		CREATE FUNCTION TICKETS_search(text) RETURNS tsquery LANGUAGE plpgsql AS 'BEGIN RETURN to_tsquery($1); END'`))
	var incompressible string
	for range 200 {
		incompressible += rand.Text()
	}
	for _, c := range []struct {
		query, value string
		verdict      classifier.Verdict
	}{
		{"SELECT to_tsquery($1)", "late order", classifier.Semantic},
		{"SELECT TICKETS_search($1)", "late order", classifier.Semantic},
		{"SELECT $1::text::jsonpath", "$ $", classifier.Semantic},
		{"SELECT $1::regconfig", "klingon", classifier.Semantic},
		{"SELECT $1::regclass", "no_such_table", classifier.Semantic},
		{"SELECT date_trunc($1, now())", "timezone", classifier.Semantic},
		{"SELECT $1::text::jsonb", strings.Repeat("[", 100_000), classifier.Semantic},
		{"INSERT INTO TICKETS VALUES (3, $1)", incompressible, classifier.Semantic},
		{"SELECT $1::text FROM", "x", classifier.Fatal},
		{"SELECT $1::text, 'late order'::tsquery", "x", classifier.Fatal},
		{"SELECT TICKETS_broken($1)", "x", classifier.Fatal},
		{"INSERT INTO TICKETS VALUES (3, $1) ON CONFLICT (status) DO NOTHING", "x", classifier.Fatal},
	} {
		reply := s.send(s.tool(`sql: {query: "`+c.query+`", params: [args.v]}`), `{"v":"`+c.value+`"}`)
		if reply.Verdict != c.verdict || s.statuses() != "open,open" {
			t.Errorf("%s: got %s (%s), want %s", c.query, reply.Verdict, reply.Detail, c.verdict)
		}
	}
}

// withOptions is the site's database, with settings such as a role may have.
func (s *site) withOptions(options string) string {
	address := must.Get(url.Parse(s.DatabaseURL))(s.T)
	address.RawQuery += "&options=" + strings.ReplaceAll(url.QueryEscape(options), "+", "%20")
	return address.String()
}

func TestARowThatBreaksAPolicyIsToldFromAMissingPermission(t *testing.T) {
	s := newSite(t)
	s.Exec(strings.ReplaceAll(s.fill(`CREATE ROLE NAME; GRANT USAGE ON SCHEMA NAME TO NAME; GRANT SELECT, INSERT, UPDATE ON NAME.receipts, TICKETS TO NAME;
		ALTER TABLE TICKETS ENABLE ROW LEVEL SECURITY; CREATE POLICY own ON TICKETS USING (id < 10)`), "NAME", s.Namespace))
	t.Cleanup(func() {
		_, err := s.DB.Exec(context.WithoutCancel(t.Context()), "DROP OWNED BY "+s.Namespace+"; DROP ROLE "+s.Namespace)
		must.NoError(t, err)
	})
	for query, want := range map[string]classifier.Verdict{"INSERT INTO TICKETS VALUES (10)": classifier.Semantic, "DELETE FROM TICKETS": classifier.Fatal} {
		reply := s.send(s.tool(`sql: {database: "`+s.withOptions("-c role="+s.Namespace)+`", query: "`+query+`"}`), `{}`)
		if reply.Verdict != want || reply.Code != "42501" {
			t.Errorf("%s: got %+v, want %s", query, reply, want)
		}
	}
}

func TestSettingsOfTheRole(t *testing.T) {
	s := newSite(t)
	const withinTheTools = "SELECT current_setting('statement_timeout')::interval BETWEEN '1 ms' AND '1 min' AS v"
	for _, c := range []struct{ options, query, want string }{
		{"-c statement_timeout=20s", "SELECT current_setting('statement_timeout') AS v", `"20s"`},
		{"-c idle_in_transaction_session_timeout=20500", "SELECT current_setting('idle_in_transaction_session_timeout') AS v", `"20500ms"`},
		{"-c statement_timeout=1d", withinTheTools, "true"},
		{"-c statement_timeout=0", withinTheTools, "true"},
		{"-c DateStyle=German", "SELECT '2026-01-02 03:04:05+01'::timestamptz AS v", `"2026-01-02T02:04:05Z"`},
		{"-c DateStyle=SQL,DMY", "SELECT ARRAY['02/01/2026'::date] AS v", `["2026-01-02"]`},
		{"-c extra_float_digits=-10", "SELECT 0.1::float8 + 0.2 AS v", "0.30000000000000004"},
	} {
		reply := s.send(s.tool(`sql: {database: "`+s.withOptions(c.options)+`", query: "`+c.query+`"}, result: "response.body.rows[0].v"`), `{}`)
		if string(reply.Result) != c.want {
			t.Errorf("%s: got %s %s, want %s", c.options, reply.Result, reply.Detail, c.want)
		}
	}
}

func TestMissingArguments(t *testing.T) {
	s := newSite(t)
	echo := s.tool(`sql: {query: "SELECT $1::int AS a, $2::int AS b", params: [args.a, "args.?b"]}, result: "response.body.rows[0]", reference: "response.body.rows[0].a"`)
	if reply := s.send(echo, `{"a":7}`); string(reply.Result) != `{"a":7,"b":null}` || reply.Reference != "7" {
		t.Errorf("got %s, reference %q: %s", reply.Result, reply.Reference, reply.Detail)
	}
	if _, err := echo.Driver.Prepare(intent.Call{Args: intent.NewArgs([]byte(`{}`))}); err == nil || !strings.Contains(err.Error(), "$1") {
		t.Errorf("got %v, want an error that names $1", err)
	}
}

func TestALargeResultKeepsItsShapeAndItsCount(t *testing.T) {
	s := newSite(t)
	reply := s.send(s.tool(`sql: {query: "SELECT repeat(chr(1), 1000) AS v FROM generate_series(1, 3000)"}`), `{}`)
	var result struct {
		Rows  []any
		Count int
	}
	must.NoError(s.T, json.Unmarshal(reply.Result, &result))
	if !reply.Truncated || len(reply.Result) > tool.MaxResult || len(result.Rows) < 100 || result.Count != 3000 {
		t.Errorf("truncated %v, %d bytes, %d rows, count %d", reply.Truncated, len(reply.Result), len(result.Rows), result.Count)
	}
}

func TestTheDatabaseFollowsItsFile(t *testing.T) {
	s := newSite(t)
	path := filepath.Join(t.TempDir(), "url")
	write := func(name string) {
		address, err := url.Parse(s.DatabaseURL)
		must.NoError(s.T, err)
		query := address.Query()
		query.Set("application_name", name)
		address.RawQuery = query.Encode()
		must.NoError(s.T, os.WriteFile(path, []byte(address.String()+"\n"), 0o600))
	}
	write("first")
	file := filepath.Join(t.TempDir(), "semel.yaml")
	must.NoError(t, os.WriteFile(file, []byte(`tools: {who: {effect: read, sql: {database: '${file:`+path+`}', query: "SHOW application_name"}}}`), 0o600))
	first := must.Get(config.Load(file))(t)
	defer first.Close()
	if reply := s.send(first.Tools["who"], `{}`); !strings.Contains(string(reply.Result), "first") {
		t.Fatalf("got %+v", reply)
	}
	write("second")
	second := must.Get(first.Reload())(t)
	defer second.Close()
	must.Contain(t, string(s.send(second.Tools["who"], `{}`).Result), "second")
	must.Contain(t, string(s.send(first.Tools["who"], `{}`).Result), "first")
}
