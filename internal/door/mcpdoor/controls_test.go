package mcpdoor_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/door/apiclient"
)

func TestAModelLearnsOfAnAmendmentAndOfABudget(t *testing.T) {
	s := newSite(t)
	url := s.start(`{pay: {http: {url: PAY}, timeout: 2m, approval: {when: "args.amount > 100", amend: [amount]}}}`+
		"\nbudgets: {daily: {tools: [pay], sum: args.amount, max: 450, window: 1h, over: refuse}}", patient)
	m := s.model(url, "bot", newest)
	sam := must.Get(apiclient.New(strings.TrimSuffix(url, "/mcp"), "token-of-sam"))(t)
	held := m.is(m.call("pay", `{"order":"a","amount":500}`), intent.Held, intent.Wait)
	must.Get(sam.Decide(t.Context(), held.Case.ID, intent.Decision{Decision: intent.Approve, Note: "less", Args: []byte(`{"amount": 400}`)}))(t)

	done := m.is(m.call("semel_status", fmt.Sprintf(`{"id":%q}`, held.ID)), intent.Succeeded, intent.UseResult)
	if !strings.HasPrefix(done.text, `A person changed "amount" to 400`) {
		t.Errorf("the text begins otherwise: %s", done.text)
	}
	must.DeepEqual(t, done.Amended, []string{"amount"})
	must.Contain(t, m.call("semel_history", `{}`).text, `"amended":["amount"]`, "A person changed")
	must.Contain(t, m.is(m.call("pay", `{"order":"a","amount":500}`), intent.Duplicate, intent.Stop).text, "400 there and 500 here")
	s.effects("a", 1)

	must.Equal(t, "the code", m.is(m.call("pay", `{"order":"b","amount":100}`), intent.Failed, intent.Stop).Error.Code, intent.CodeOverBudget)
	s.effects("b", 0)
}
