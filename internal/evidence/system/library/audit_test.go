package library_test

import (
	"fmt"
	"testing"

	"github.com/semelhq/semel"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/tool"
)

func TestAProgramFindsIntentsAndEntriesByAbout(t *testing.T) {
	s := newExecutorSite(t)
	gated := echoTool[bumpArgs]("gated")
	gated.Policy.Approval = &tool.Approval{}
	gated.Policy.About = func(call intent.Call) []string { return []string{fmt.Sprint(call.Args.Value()["by"])} }
	e, _ := s.run(semel.Config{Tools: []*tool.Tool{gated}})
	kim := e.As("kim", "admin")
	for _, id := range []string{"1", "2"} {
		held := s.do(e, id, "gated", `{"by":`+id+`}`)
		must.Get(kim.Decide(s.ctx, held.Case.ID, intent.Decision{Decision: intent.Deny, Note: "no " + id}))(t)
	}
	views := must.Get(kim.Intents(s.ctx, semel.IntentFilter{About: "1"}))(t).Items
	acts := must.Get(kim.Audit(s.ctx, semel.AuditFilter{About: "1"}))(t).Items
	if len(views) != 1 || views[0].ID != "1" || len(acts) != 1 || acts[0].Note != "no 1" || acts[0].Operator != "kim" {
		t.Errorf("found the intents %+v, and the entries %+v", views, acts)
	}
}
