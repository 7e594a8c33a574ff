package api_test

import (
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/dev/faulty"
	"github.com/semelhq/semel/internal/dev/must"
)

func TestDecisionsRace(t *testing.T) {
	s := newSite(t)
	doors := []*door{s.start(pay, gated), s.start(pay, gated)}
	together(8, func(n int) {
		id := fmt.Sprint("held", n)
		held := doors[0].rest(intentFor(id, "gated"), intent.Held)
		var approved, denied atomic.Int32
		together(8, func(i int) {
			decision, count := "approve", &approved
			if i/2%2 == 0 {
				decision, count = "deny", &denied
			}
			if got := doors[i%2].call("lead", "POST /v1/cases/"+held.Case.ID+"/decision", `{"note":"n","decision":"`+decision+`"}`); got.status == 200 {
				count.Add(1)
			} else {
				got.refused(409, "conflict", "already decided")
			}
		})
		switch outcome := fmt.Sprint(approved.Load(), denied.Load()); outcome {
		case "4 0":
			doors[1].ends(id, intent.Succeeded)
			s.WantCounts(id, 1, 1)
		case "0 4":
			doors[1].ends(id, intent.Failed)
			s.WantCounts(id, 0, 0)
		default:
			t.Errorf("approvals and denials that were accepted: %s", outcome)
		}
	})
	together(8, func(n int) {
		id := fmt.Sprint("doubt", n)
		s.Provider.Script(id, faulty.LoseRequest, faulty.LoseReply)
		doubt := doors[0].rest(intentFor(id, "pay"), intent.Unknown)
		together(8, func(i int) {
			as[intent.Case](doors[i%2].call("lead", "POST /v1/cases/"+doubt.Case.ID+"/decision", `{"note":"n","decision":"not_happened","retry":true}`), 200)
		})
		must.Equal(t, "attempts", doors[1].view(id, "?wait=1m").Attempts, 2)
		s.WantCounts(id, 2, 1)
	})
}

func TestReplaysRace(t *testing.T) {
	s := newSite(t)
	doors := []*door{s.start(pay), s.start(pay)}
	const dead = 40
	together(dead, func(n int) { doors[n%2].kill(fmt.Sprint(n)) })
	var acted [dead]atomic.Int32
	together(6, func(i int) {
		route := []string{"replay", "replay", "discard"}[i/2]
		for _, item := range as[intent.BulkResult](doors[i%2].call("lead", "POST /v1/dead/"+route, `{"all":true,"note":"n"}`), 200).Items {
			var n int
			_, _ = fmt.Sscan(item.ID, &n)
			acted[n].Add(map[intent.Action]int32{intent.Replay: 1, intent.Discard: 100}[item.Action])
		}
	})
	for n := range dead {
		switch id := fmt.Sprint(n); acted[n].Load() {
		case 1:
			doors[0].ends(id, intent.Succeeded)
			s.WantCounts(id, 2, 1)
		case 100:
			doors[0].ends(id, intent.Failed)
			s.WantCounts(id, 1, 0)
		default:
			t.Errorf("%s was replayed %d times and discarded %d times", id, acted[n].Load()%100, acted[n].Load()/100)
		}
	}
}

func TestTwinsRace(t *testing.T) {
	s := newSite(t)
	const same = `same_effect: {key: args.order, group: refunds}`
	tools := []string{`pay: {USUAL, ` + same + `}`, `backup: {USUAL, ` + same + `}`}
	doors := []*door{s.start(tools...), s.start(tools...)}
	together(10, func(n int) {
		order, views := fmt.Sprint("o", n), make([]intent.View, 8)
		together(len(views), func(i int) {
			body := fmt.Sprintf(`{"id":"%s-%d","tool":%q,"args":{"order":%[1]q,"amount":%[2]d}}`, order, i, []string{"pay", "backup"}[i/2%2])
			views[i] = as[intent.View](doors[i%2].call("bot", "POST /v1/intents?wait=1m", body), 200)
		})
		s.WantCounts(order, 1, 1)
		// Each asks for another amount, so only the one that ran has got what it asked for.
		says := map[string]int{}
		for _, view := range views {
			afresh := doors[0].view(view.ID, "")
			says[fmt.Sprint(afresh.State, " ", afresh.Next)]++
		}
		must.Equal(t, "what the twins of "+order+" say, read afresh", fmt.Sprint(says), "map[duplicate stop:7 succeeded use_result:1]")
	})
}
