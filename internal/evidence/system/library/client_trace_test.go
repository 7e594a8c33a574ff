package library_test

import (
	"context"
	"testing"

	"github.com/semelhq/semel"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/tracing"
	"github.com/semelhq/semel/tool"
)

func TestAGoToolGetsItsCallersTrace(t *testing.T) {
	s := newExecutorSite(t)
	traced := semel.Func[struct{}, string]{Name: "traced", Call: func(ctx context.Context, _ intent.Call, _ struct{}) (string, error) {
		return tracing.Pack(ctx), nil
	}}
	e, _ := s.run(semel.Config{Tools: []*tool.Tool{traced.Tool()}})
	const parent = "00-000102030405060708090a0b0c0d0e0f-1011121314151617-01"
	view, err := e.Do(tracing.With(s.ctx, parent, "a=1"), "bot", intent.Intent{ID: "1", Tool: "traced"})
	if err != nil {
		t.Fatal(err)
	}
	wantView(t, view, intent.Succeeded, 1, parent+" a=1")
}
