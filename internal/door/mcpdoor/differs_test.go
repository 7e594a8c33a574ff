package mcpdoor_test

import (
	"fmt"
	"testing"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/dev/must"
)

func TestAModelLearnsThatAnotherAmountWasNotPaidAndHowToAskForIt(t *testing.T) {
	s := newSite(t)
	m := s.model(s.start(`{pay: {http: {url: PAY}, timeout: 2m, same_effect: {key: args.order, ignore: [note]}}}`, patient), "bot", newest)
	first := m.is(m.call("pay", `{"order":"a","amount":500,"note":"x"}`), intent.Succeeded, intent.UseResult)
	m.is(m.call("pay", `{"order":"a","amount":500,"note":"y"}`), intent.Duplicate, intent.UseResult)

	more := m.is(m.call("pay", `{"order":"a","amount":9000}`), intent.Duplicate, intent.Stop)
	status := m.is(m.call("semel_status", fmt.Sprintf(`{"id":%q}`, more.ID)), intent.Duplicate, intent.Stop)
	for _, a := range []answer{more, status} {
		must.DeepEqual(t, a.Differs, []string{"amount"})
		must.Contain(t, a.text, "was not done", fmt.Sprintf("the argument repeat_of set to %q", first.ID))
	}
	must.Contain(t, m.call("semel_history", `{}`).text, `"differs":["amount"]`, `"next":"stop"`)
	s.effects("a", 1)

	m.is(m.call("pay", fmt.Sprintf(`{"order":"a","amount":9000,"repeat_of":%q}`, first.ID)), intent.Succeeded, intent.UseResult)
	s.effects("a", 2)
}
