package semel_test

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/semelhq/semel"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/semeltest"
	"github.com/semelhq/semel/tool"
)

// A payout does not fit its budget, so the tool's owner lowers it.
func ExampleExecutor_As() {
	t := new(exampleT)
	defer t.end()
	servers := semeltest.Start(t, nil)

	type payout struct {
		Amount int64 `json:"amount"`
	}
	pay := semel.Func[payout, int64]{Name: "pay", Call: func(_ context.Context, _ intent.Call, p payout) (int64, error) {
		return p.Amount, nil
	}}.Tool()
	pay.Policy.Owner.Role = "finance"
	pay.Policy.Approval = &tool.Approval{When: func(intent.Call) (bool, error) { return false, nil }, Amend: []string{"amount"}}
	daily := tool.Budget{Name: "daily", Tools: []string{"pay"}, Max: "1000", Window: 24 * time.Hour, Sum: func(call intent.Call) (json.RawMessage, error) {
		return json.Marshal(call.Args.Value()["amount"])
	}}
	executor, err := semel.NewExecutor(semel.Config{
		Pool: servers.Pool, Conn: servers.Conn, Namespace: servers.Namespace, Tools: []*tool.Tool{pay}, Budgets: []tool.Budget{daily},
	})
	t.check(err)
	ctx, stop := context.WithCancel(context.Background())
	stopped := make(chan error)
	go func() { stopped <- executor.Run(ctx) }()

	asked := intent.Intent{ID: "payout-7", Tool: "pay", Args: []byte(`{"amount": 1500}`)}
	view, err := executor.Do(ctx, "bot", asked)
	t.check(err)
	fmt.Println(view.State, "for", view.Case.Role)

	ann := executor.As("ann", "finance")
	_, err = ann.Decide(ctx, view.Case.ID, intent.Decision{Decision: intent.Approve, Note: "the rest is not due", Args: []byte(`{"amount": 900}`)})
	t.check(err)
	view, err = executor.Do(ctx, "bot", asked)
	t.check(err)
	fmt.Println(view.State, string(view.Result), view.Amended)

	budgets, err := ann.Budgets(ctx, "")
	t.check(err)
	fmt.Println(budgets[0].Accounts[0].Left, "left")
	stop()
	t.check(<-stopped)
	// Output:
	// held for finance
	// succeeded 900 [amount]
	// 100 left
}
