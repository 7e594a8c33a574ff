package query_test

import (
	"strings"
	"testing"
	"time"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/ledger"
	"github.com/semelhq/semel/internal/query"
	"github.com/semelhq/semel/internal/rules"
	"github.com/semelhq/semel/internal/teststack"
	"github.com/semelhq/semel/migrations"
	"github.com/semelhq/semel/tool"
)

func TestMain(m *testing.M) { teststack.Main(m) }

// seed writes COUNT intents, 50 to an instant as a batch would. One in 100 is
// dead, one unknown with a case, and one failed. Tools and agents are skewed.
const seed = `
INSERT INTO intents (created_at, updated_at, version, waits, id, agent, tool, run, state, code, reference, fingerprint, facts, result)
SELECT at, at, 2, n % 100 = 2, 'i' || lpad(n::text, 7, '0'), CASE WHEN n % 9973 = 0 THEN 'seldom' ELSE 'bot' || n % 3 END,
	CASE WHEN n % 10007 = 0 THEN 'rare' WHEN n % 7 = 0 THEN 'mail' ELSE 'pay' END, 'run' || n / 5,
	CASE n % 100 WHEN 1 THEN 'dead' WHEN 2 THEN 'unknown' WHEN 3 THEN 'failed' ELSE 'succeeded' END,
	CASE n % 100 WHEN 1 THEN 'exhausted' WHEN 3 THEN 'semantic' ELSE '' END, 'rec' || n, sha256(n::text::bytea),
	'\x01000000ffdb8ff9ce0300'::bytea || '{"attempts":[{"warrant":"first","token":1,"began":"2030-01-01T00:00:00Z","deadline":"2030-01-01T00:00:30Z","ended":"2030-01-01T00:00:01Z","verdict":"succeeded"}]}',
	'{"id":"rec"}'
FROM generate_series(1, COUNT) n, LATERAL (SELECT timestamptz '2030-01-01Z' + n / 50 * interval '1s') t (at);
INSERT INTO payloads SELECT id, '{}', '{"amount":100}', '' FROM intents;
INSERT INTO dedupe SELECT id, agent, run, tool, fingerprint FROM intents;
INSERT INTO journal SELECT created_at, 0, 2, id, state, '[{"n":1,"source":"response","finding":"succeeded","status":200}]' FROM intents;
INSERT INTO cases SELECT created_at, created_at, false, true, 'case-' || id, 'unknown_outcome', 'finance', '', tool, id, '',
	('{"id":"case-' || id || '"}')::bytea FROM intents WHERE waits;
ANALYZE intents, payloads, dedupe, journal, cases`

func seeded(t testing.TB, count string, more ...string) *query.Reader {
	stack := teststack.Shared(t)
	pool := stack.Pool(t)
	if _, err := migrations.Apply(t.Context(), pool, stack.Namespace); err != nil {
		t.Fatal(err)
	}
	sql := "SET LOCAL search_path = " + stack.Namespace + ";" + strings.ReplaceAll(seed, "COUNT", count) + ";" + strings.Join(more, ";")
	if _, err := pool.Exec(t.Context(), sql); err != nil {
		t.Fatal(err)
	}
	config := &rules.Config{Namespace: stack.Namespace, Tools: map[string]*tool.Tool{"pay": tool.New("pay", nil), "mail": tool.New("mail", nil)}}
	return query.New(pool, ledger.New(ledger.Config{Pool: pool, Rules: config}), config)
}

func BenchmarkMillion(b *testing.B) {
	r, ctx := seeded(b, "1000000"), b.Context()
	list := func(f query.IntentFilter) func() error {
		return func() error { return errOf(r.Intents(ctx, f)) }
	}
	middle := time.Date(2030, 1, 1, 2, 0, 0, 0, time.UTC)
	deep, _ := r.Intents(ctx, query.IntentFilter{Until: middle})
	for _, read := range []struct {
		name string
		run  func() error
	}{
		{"list", list(query.IntentFilter{})},
		{"list_1000", list(query.IntentFilter{Paging: query.Paging{Limit: 1000}})},
		{"list_deep", list(query.IntentFilter{Paging: query.Paging{Cursor: deep.Next}})},
		{"list_state", list(query.IntentFilter{States: []intent.State{intent.Unknown}})},
		{"list_tool", list(query.IntentFilter{Tool: "pay"})},
		{"list_rare_tool", list(query.IntentFilter{Tool: "rare"})},
		{"list_no_such_tool", list(query.IntentFilter{Tool: "none"})},
		{"list_agent_rare_tool", list(query.IntentFilter{Agent: "bot1", Tool: "rare"})},
		{"list_rare_agent_tool", list(query.IntentFilter{Agent: "seldom", Tool: "pay"})},
		{"list_run", list(query.IntentFilter{Agent: "bot1", Run: "run77"})},
		{"list_reference", list(query.IntentFilter{Agent: "bot1", Reference: "rec1000"})},
		{"explain", func() error { return errOf(r.Explain(ctx, "i0500000")) }},
		{"dead", func() error { return errOf(r.DeadLetters(ctx, query.DeadFilter{}, query.Paging{})) }},
		{"dead_no_such_code", func() error {
			return errOf(r.DeadLetters(ctx, query.DeadFilter{Code: intent.CodeFatal}, query.Paging{}))
		}},
		{"cases", func() error { return errOf(r.Cases(ctx, query.CaseFilter{})) }},
		{"cases_no_such_role", func() error { return errOf(r.Cases(ctx, query.CaseFilter{Role: "none"})) }},
		{"counts", func() error { return r.Count(ctx, []intent.ToolView{{Name: "pay"}, {Name: "mail"}}) }},
		{"replies", func() error { return errOf(r.Replies(ctx, "pay")) }},
		{"equals", func() error { return errOf(r.Equals(ctx, []string{"i0000001", "i0000101"})) }},
	} {
		b.Run(read.name, func(b *testing.B) {
			for b.Loop() {
				if err := read.run(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func errOf[T any](_ T, err error) error { return err }
