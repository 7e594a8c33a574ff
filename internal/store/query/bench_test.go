package query_test

import (
	"testing"
	"time"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/catalog"
	"github.com/semelhq/semel/internal/dev/teststack"
	"github.com/semelhq/semel/internal/store/ledger"
	"github.com/semelhq/semel/internal/store/query"
	"github.com/semelhq/semel/migrations"
	"github.com/semelhq/semel/tool"
)

func TestMain(m *testing.M) { teststack.Main(m) }

func seeded(t testing.TB, count int, more ...string) *query.Reader {
	stack := teststack.Shared(t)
	pool := stack.Pool(t)
	if _, err := migrations.Apply(t.Context(), pool, stack.Namespace); err != nil {
		t.Fatal(err)
	}
	stack.Fill(t, count, time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC), more...)
	current := catalog.NewCurrent(catalog.New(catalog.Spec{Namespace: stack.Namespace, Tools: map[string]*tool.Tool{"pay": tool.New("pay", nil), "mail": tool.New("mail", nil)}}))
	return query.New(pool, ledger.New(ledger.Config{Pool: pool, Catalog: current}), current)
}

func BenchmarkMillion(b *testing.B) {
	r, ctx := seeded(b, 1_000_000), b.Context()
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
