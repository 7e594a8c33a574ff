package semel_test

import (
	"context"
	"testing"
	"time"

	"github.com/semelhq/semel"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/semeltest"
	"github.com/semelhq/semel/tool"
)

func TestOperatorsAndClientsMeetTheControls(t *testing.T) {
	t.Parallel()
	s := semeltest.Start(t, nil)
	pay := echoTool[struct{}]("pay")
	pay.Policy.Approval = &tool.Approval{Role: "risk", Approvers: func(intent.Call) (int, error) { return 2, nil }}
	executor := must.Get(semel.NewExecutor(semel.Config{Pool: s.Pool, Conn: s.Conn, Namespace: s.Namespace, Tools: []*tool.Tool{pay, echoTool[struct{}]("tip")},
		Budgets: []tool.Budget{{Name: "calls", Tools: []string{"pay", "tip"}, Max: "1", Window: time.Hour, Refuse: true}}}))(t)
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	stopped := make(chan error, 1)
	go func() { stopped <- executor.Run(ctx) }()
	defer func() {
		stop()
		must.NoError(t, <-stopped)
	}()
	ann, bob := executor.As("ann", "risk", "admin"), executor.As("bob", "risk")
	client := must.Get(semel.NewClient(semel.ClientConfig{Conn: s.Conn, Namespace: s.Namespace, Agent: "bot"}))(t)
	if _, err := bob.StopAgent(ctx, "bot", "mine"); err == nil {
		t.Error("somebody who is no admin stopped an agent")
	}
	events := must.Get(client.Watch(ctx))(t)

	held := must.Get(client.Do(ctx, intent.Intent{ID: "a", Tool: "pay"}))(t)
	must.Equal(t, "ann's cases", len(must.Get(ann.Cases(ctx, ""))(t).Items), 1)
	approve := intent.Decision{Decision: intent.Approve, Note: "fine"}
	for range 2 {
		c := must.Get(ann.Decide(ctx, held.Case.ID, approve))(t)
		must.DeepEqual(t, []any{c.Closed == nil, c.ApprovedBy}, []any{true, []string{"ann"}})
	}
	for event := range events {
		if event.Type == intent.EventCaseApproved {
			break
		}
	}
	must.NoError(t, ctx.Err())

	must.Get(ann.StopAgent(ctx, "bot", "a drill"))(t)
	must.Get(bob.Decide(ctx, held.Case.ID, approve))(t)
	must.Equal(t, "who stopped it", must.Get(bob.Agents(ctx))(t)[0].StoppedBy, "ann")
	must.Equal(t, "what a stopped agent has spent", must.Get(bob.Budgets(ctx, ""))(t)[0].Accounts[0].Spent, "0")
	must.Get(ann.ResumeAgent(ctx, "bot", "it is over"))(t)
	must.Equal(t, "the state", must.Get(client.Do(ctx, intent.Intent{ID: "a", Tool: "pay"}))(t).State, intent.Succeeded)

	refused := must.Get(client.Do(ctx, intent.Intent{ID: "b", Tool: "tip"}))(t)
	must.DeepEqual(t, []any{refused.Error.Code, refused.Next}, []any{intent.CodeOverBudget, intent.Stop})
}
