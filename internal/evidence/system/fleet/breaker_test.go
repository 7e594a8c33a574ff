package fleet_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/config"
	"github.com/semelhq/semel/internal/dev/faulty"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/teststack"
)

var fullOutage = flag.Bool("full-outage", false, "let the outage last 60 s, with the default breaker and three processes")

// hostThree runs three executors in this process. They also have the tool "clock", and the agent "other".
func (f *fleet) hostThree(tools string, notify ...config.Notify) (all []*process) {
	for range 3 {
		cfg := f.hostedConfig("max_conns: 4", "", tools+", clock: "+patient)
		cfg.Agents["other"], cfg.Notify = config.Agent{Tools: []string{"*"}}, notify
		all = append(all, f.host(cfg))
		all[len(all)-1].AwaitReady()
	}
	return all
}

// awaitScheduler returns once a scheduler has started an intent that became due after all that is due now.
func (p *process) awaitScheduler(id string) {
	p.T.Helper()
	due := time.Now().Add(300 * time.Millisecond).Format(time.RFC3339Nano)
	p.Call(http.MethodPost, "/v1/intents", agentToken, fmt.Sprintf(`{"id":%q,"tool":"clock","args":{"order":%[1]q},"not_before":%q}`, id, due), nil)
	p.until(id, intent.Succeeded)
}

func (p *process) operate(path, body string) {
	p.T.Helper()
	must.Equal(p.T, path, p.Call(http.MethodPost, "/v1/"+path, operatorToken, body, nil), http.StatusOK)
}

func (f *fleet) requests(ids []string) (n int) {
	for _, id := range ids {
		n += len(f.Provider.Requests(id))
	}
	return n
}

// trip has one intent of the tool "pay" fail on each executor.
func (f *fleet) trip(all []*process) {
	f.T.Helper()
	for i, p := range all {
		must.Equal(f.T, "stopped early", *p.tool("pay").Paused, false)
		id := fmt.Sprint("trip", i)
		f.Provider.Script(id, faulty.Refuse(http.StatusUnauthorized))
		p.submit(id, "pay")
		p.until(id, intent.Dead)
	}
	must.Equal(f.T, "stopped", *all[0].tool("pay").Paused, true)
}

func TestTheBreakerIsSharedAndProbesOneAtATime(t *testing.T) {
	f := newFleet(t, teststack.Shared)
	all, gate := f.hostThree(`pay: {http: {url: PAY}, timeout: 2m, breaker: {after: 3, probe: 20ms}}`), make(chan struct{})
	f.trip(all)
	var status intent.ToolStatus
	must.NoError(t, json.Unmarshal(f.awaitEvent(intent.EventToolPaused, "pay").Data, &status))
	must.Equal(t, "the event blames the breaker", status.BreakerOpen, true)

	ids, _ := many("waits", "pay", 12)
	for i, id := range ids {
		f.Provider.Script(id, faulty.HangUntil(gate))
		all[i%3].submit(id, "pay")
	}
	teststack.Eventually(t, "a probe", func() bool { return f.requests(ids) > 0 })
	all[1].operate("tools/pay/resume", `{"note":"not even this starts a second probe"}`)
	all[2].awaitScheduler("later")
	must.Equal(t, "requests while the probe hangs", f.requests(ids), 1)

	close(gate)
	for _, id := range ids {
		all[0].until(id, intent.Succeeded)
		f.WantCounts(id, 1, 1)
	}
	f.awaitEvent(intent.EventToolResumed, "pay")
}

func TestProbesRotateOverAgents(t *testing.T) {
	f := newFleet(t, teststack.Shared)
	all := f.hostThree(`pay: {http: {url: PAY}, timeout: 2m, breaker: {after: 3, probe: 5m}}`)
	f.trip(all)
	f.Provider.Always("", faulty.Refuse(http.StatusUnauthorized))
	f.Provider.Always("good", faulty.Succeed)
	bad, _ := many("bad", "pay", 20)
	for i, id := range bad {
		all[i%3].submit(id, "pay")
		if i == len(bad)/2 { // neither the oldest nor the newest
			_, err := f.JetStream(t).Publish(t.Context(), f.streams.IntentSubject("other"), []byte(intentFor("good", "pay")))
			must.NoError(t, err)
			all[0].until("good", intent.Ready)
		}
	}
	// With so long a gap, each resume makes exactly one probe.
	all[1].operate("tools/pay/resume", `{"note":"the first probe"}`)
	all[1].until(bad[0], intent.Dead)
	must.Equal(t, "requests of the failing agent", f.requests(bad), 1)
	all[2].operate("tools/pay/resume", `{"note":"the second probe"}`)
	all[2].until("good", intent.Succeeded)
	for _, id := range bad[1:] {
		if requests := f.Provider.Requests(id); len(requests) > 0 && requests[0].Time.Before(f.Provider.Requests("good")[0].Time) {
			t.Errorf("%s was tried before the other agent's intent", id)
		}
	}
}

func TestAnOutageLeavesFewDoubts(t *testing.T) {
	f := newFleet(t, teststack.Shared)
	const rate = 50
	seconds, all := 3, []*process(nil)
	if *fullOutage {
		const pay = `pay: {http: {url: PAY}}`
		seconds, all = 60, []*process{f.start(pay), f.start(pay), f.start(pay)}
	} else {
		all = f.hostThree(`pay: {http: {url: PAY}, breaker: {probe: 250ms}}`)
	}
	f.Provider.Always("", faulty.Refuse(http.StatusServiceUnavailable))
	ids, _ := many("order", "pay", rate*seconds)
	began := time.Now()
	for i, id := range ids {
		time.Sleep(time.Until(began.Add(time.Duration(i) * time.Second / rate)))
		all[i%3].submit(id, "pay")
	}
	f.Provider.Always("", faulty.Succeed)
	back := time.Now()

	var left map[intent.State]int
	teststack.Eventually(t, "the waiting work to drain", func() bool {
		left = all[0].tool("pay").Counts
		return left[intent.Ready]+left[intent.Running] == 0
	})
	doubts, effects := left[intent.Unknown], f.Provider.Ledger()
	if doubts < 20 || doubts > 48 || len(effects) != len(ids)-doubts {
		t.Fatalf("%d intents made %d effects and left %v; want 20 to 48 doubts, and an effect for each of the rest", len(ids), len(effects), left)
	}
	for _, id := range ids {
		must.Equal(t, id+"'s requests", len(f.Provider.Requests(id)), 1)
	}
	t.Logf("%d intents in %s left %d doubts. The first effect came %s after the provider was back, and the last %s after that",
		len(ids), back.Sub(began), doubts, effects[0].Time.Sub(back), effects[len(effects)-1].Time.Sub(effects[0].Time))
}

func TestAPauseHoldsInTheWholeFleet(t *testing.T) {
	f := newFleet(t, teststack.Shared)
	slack, received := receiver(t, 0)
	all := f.hostThree(`pay: {http: {url: PAY, headers: {X-Ref: "{{ key }}"}}, owner: {review_within: 100ms},
		lookup: {http: {url: RECORDS}, found: "size(response.body.data) > 0", every: 50ms, escalate_after: 1h}}`,
		config.Notify{Events: []string{"semel.tool.*"}, Role: "admin", Slack: slack})
	f.Provider.AnswerLookups(http.StatusServiceUnavailable, "down")
	f.Provider.Script("doubt", faulty.LoseReply)
	all[0].submit("doubt", "pay")
	all[0].until("doubt", intent.Unknown)

	all[1].operate("tools/pay/pause", `{"note":"an audit <!channel>"}`)
	ids, messages := many("waits", "pay", 12)
	for i, id := range ids[:6] {
		must.Equal(t, id, all[i%3].submit(id, "pay").State, intent.Ready)
	}
	f.publish(messages[6:]...)
	f.Provider.AnswerLookupsTruly()
	all[2].until("doubt", intent.Succeeded)
	var c intent.Case
	must.NoError(t, json.Unmarshal(f.awaitEvent(intent.EventCaseOpened, "pay").Data, &c))
	must.Equal(t, "the case", c.Kind, intent.CaseToolStopped)
	all[2].awaitScheduler("later")
	must.Equal(t, "requests while paused", f.requests(ids), 0)

	all[2].operate("tools/pay/resume", `{"note":"audited"}`)
	for _, id := range append(ids, "doubt") {
		all[0].until(id, intent.Succeeded)
		f.WantCounts(id, 1, 1)
	}
	f.awaitEvent(intent.EventCaseClosed, "pay")
	for _, told := range []string{"tool paused: `pay`\n    `lead: an audit &lt;!channel&gt;`", "tool resumed: `pay`"} {
		teststack.Eventually(t, "Slack to get "+told, func() bool {
			return slices.ContainsFunc(received(), func(d delivery) bool {
				var message struct{ Text string }
				return json.Unmarshal(d.body, &message) == nil && strings.Contains(message.Text, told)
			})
		})
	}
}
