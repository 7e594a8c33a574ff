package fleet_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/dev/faulty"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/teststack"
)

// An id's first letter is its line.
const lined = `pay: {http: {url: PAY}, timeout: 2m, retry: {initial: 20ms}, breaker: false, order_by: "args.order.substring(0, 1)"}`

// ranInOrder wants all requests of each intent before any of the next, and one effect for each.
func (f *fleet) ranInOrder(p *process, ids []string, skip int) {
	f.T.Helper()
	for i, id := range ids {
		p.until(id, intent.Succeeded)
		must.Equal(f.T, id+"'s effects", f.Provider.Effects(id), 1)
		if i > 0 {
			before := f.Provider.Requests(ids[i-1])
			if f.Provider.Requests(id)[skip].Time.Before(before[len(before)-1].Time) {
				f.T.Errorf("%s overtook %s", id, ids[i-1])
			}
		}
	}
}

func TestOrderHoldsThroughRetriesAndDoubt(t *testing.T) {
	f := newFleet(t, teststack.Shared)
	all := f.hostThree(lined)
	retried, _ := many("r", "pay", 12)
	doubted, _ := many("d", "pay", 12)
	f.Provider.Script("d1", faulty.LoseReply)
	for i := range retried {
		f.Provider.Script(retried[i], slices.Repeat([]faulty.Step{faulty.Refuse(http.StatusTooManyRequests)}, (i+2)%3)...)
		all[i%3].submit(doubted[i], "pay")
		all[i%3].submit(retried[i], "pay")
	}
	f.ranInOrder(all[0], retried, 0) // one line's doubt does not hold another
	doubt := all[0].until("d1", intent.Unknown)
	all[0].awaitScheduler("later")
	must.Equal(t, "requests behind the doubt", f.requests(doubted[2:]), 0)
	all[1].operate("cases/"+doubt.Case.ID+"/decision", `{"decision":"happened","note":"in the books"}`)
	f.ranInOrder(all[0], doubted, 0)
}

func TestABulkReplayKeepsOrder(t *testing.T) {
	f := newFleet(t, teststack.Shared)
	all := f.hostThree(lined)
	// So many that the order of their ids is not that of their admission.
	ids, _ := many("a", "pay", 24)
	for i, id := range ids {
		f.Provider.Script(id, faulty.Refuse(http.StatusUnauthorized))
		all[i%3].submit(id, "pay")
	}
	all[0].until(ids[len(ids)-1], intent.Dead) // the dead hold no place
	named := slices.Clone(ids[:12])
	slices.Reverse(named)
	all[1].operate("dead/replay", fmt.Sprintf(`{"ids":["%s"],"note":"the key is mended"}`, strings.Join(named, `","`)))
	all[2].operate("dead/replay", `{"all":true,"note":"the key is mended"}`)
	f.ranInOrder(all[0], ids, 1)
}

func TestABulkReplayKeepsOrderBehindASlowTemplate(t *testing.T) {
	f := newFleet(t, teststack.Shared)
	p := f.start(`pay: {http: {url: PAY, body: {order: "{{ args.order }}", n: "{{ lists.range(args.order == 'a0' ? 2500 : 1).distinct().size() }}"}}, order_by: "1"}`)
	ids, _ := many("a", "pay", 3)
	for _, id := range ids {
		f.Provider.Script(id, faulty.Refuse(http.StatusUnauthorized))
		p.submit(id, "pay")
	}
	p.until(ids[2], intent.Dead)
	p.operate("dead/replay", `{"all":true,"note":"the key is mended"}`)
	f.ranInOrder(p, ids, 1)
}
