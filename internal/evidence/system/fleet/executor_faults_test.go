//go:build unix

package fleet_test

import (
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/dev/faulty"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/teststack"
)

func TestKilledInMidCall(t *testing.T) {
	f := newFleet(t, teststack.Shared)
	tools := "keyed: " + keyed + ", keyless: " + keyless + `, asked: {http: {url: PAY, headers: {X-Ref: "{{ key }}"}}, timeout: 3s,
		lookup: {http: {url: RECORDS}, found: "size(response.body.data) > 0", absent: "true", every: 50ms, settles_within: 200ms}}`
	steps := map[string]faulty.Step{"keyed": faulty.HangAfter, "keyless": faulty.HangAfter, "asked": faulty.HangAfter, "asked-lost": faulty.HangBefore}
	first := f.start(tools)
	for id, step := range steps {
		f.Provider.Script(id, step)
		f.publish(intentFor(id, strings.TrimSuffix(id, "-lost")))
	}
	for id := range steps {
		f.AwaitRequests(id, 1)
	}
	first.Kill()

	second := f.start(tools)
	for _, id := range []string{"keyed", "asked", "asked-lost"} {
		second.until(id, intent.Succeeded)
	}
	if view := second.until("keyless", intent.Unknown); view.Case == nil || view.Case.Kind != intent.CaseUnknownOutcome {
		t.Errorf("the keyless intent has the case %+v", view.Case)
	}
	f.WantCounts("keyed", 2, 1)
	f.WantCounts("keyless", 1, 1)
	f.WantCounts("asked", 1, 1)
	f.WantCounts("asked-lost", 2, 1)
	must.Equal(t, "warrants with a key", second.warrants("keyed"), "first same_key")
	must.Equal(t, "warrants after a lookup", second.warrants("asked-lost"), "first not_executed")
}

func TestFrozenExecutorSendsNothingTwice(t *testing.T) {
	f := newFleet(t, teststack.Shared)
	tools := "pay: " + keyed
	f.Provider.Script("a", faulty.HangAfter)
	frozen := f.start(tools)
	frozen.submit("a", "pay")
	f.AwaitRequests("a", 1)
	must.NoError(t, teststack.Freeze(frozen.Cmd.Process))

	other := f.start(tools)
	f.publish(intentFor("b", "pay")) // which the frozen one may have asked for
	done := other.until("a", intent.Succeeded)
	other.until("b", intent.Succeeded)

	must.NoError(t, frozen.Cmd.Process.Signal(syscall.SIGCONT))
	must.NoError(t, frozen.Cmd.Process.Signal(syscall.SIGTERM)) // it records all that it still has to say
	<-frozen.Ended
	after := other.view("a")
	must.Equal(t, "the state after the thaw", after.State, intent.Succeeded)
	must.Equal(t, "the result after the thaw", string(after.Result), string(done.Result))
	must.Equal(t, "a case", after.Case, nil)
	f.WantCounts("a", 2, 1)
	f.WantCounts("b", 1, 1)
}

// The executor freezes with its transaction open: its locks must not outlast it for long.
func TestFrozenWhileHoldingLocks(t *testing.T) {
	f := newFleet(t, teststack.Shared)
	tools := "pay: " + keyless
	frozen, other := f.start(tools), f.start(tools)
	blocker := f.lockTable("dedupe")
	go frozen.Call(http.MethodPost, "/v1/intents", agentToken, intentFor("a", "pay"), nil)
	blocker.awaitWaiter()
	must.NoError(t, teststack.Freeze(frozen.Cmd.Process))
	blocker.release()

	teststack.Eventually(t, "the other executor to admit the same id", func() bool {
		return other.Call(http.MethodPost, "/v1/intents", agentToken, intentFor("a", "pay"), nil)/100 == 2
	})
	other.until("a", intent.Succeeded)
	must.NoError(t, frozen.Cmd.Process.Signal(syscall.SIGCONT))
	frozen.submit("b", "pay")
	frozen.until("b", intent.Succeeded)
	f.WantCounts("a", 1, 1)
}

func TestStopsGracefully(t *testing.T) {
	f := newFleet(t, teststack.Shared)
	answer := make(chan struct{})
	f.Provider.Script("a", faulty.HangUntil(answer))
	first := f.start("pay: " + patient)
	first.submit("a", "pay")
	f.AwaitRequests("a", 1)
	must.NoError(t, first.Cmd.Process.Signal(syscall.SIGTERM))
	teststack.Eventually(t, "it to begin stopping", func() bool { return strings.Contains(first.Logged(), "stopping") })
	must.Equal(t, "readiness while its call finishes", first.Call(http.MethodGet, "/readyz", "", "", nil), http.StatusServiceUnavailable)
	close(answer)
	<-first.Ended
	must.Equal(t, "the exit status", first.Cmd.ProcessState.ExitCode(), 0)
	f.awaitEvent("semel.intent.succeeded", "a")
	f.WantCounts("a", 1, 1)
}

func TestManyStartAtOnceAndShareCopies(t *testing.T) {
	f := newFleet(t, teststack.Shared)
	var all []*process
	for range 3 {
		all = append(all, f.launch(f.DatabaseURL, "pay: "+patient))
	}
	for _, p := range all {
		p.AwaitReady()
	}
	var copies []string
	for i := range 300 {
		copies = append(copies, intentFor(fmt.Sprint("o", i/5), "pay"))
	}
	f.publish(copies...)
	for i := range 60 {
		all[i%3].until(fmt.Sprint("o", i), intent.Succeeded)
	}
	for i := range 60 {
		f.WantCounts(fmt.Sprint("o", i), 1, 1)
	}
}

func TestExecutorsWithDifferentTools(t *testing.T) {
	f := newFleet(t, teststack.Shared)
	const mail = `mail: {http: {url: PAY}, input: {required: [amount], properties: {order: {maxLength: 3}}}}`
	f.start(mail).Kill()
	door := f.start("pay: " + patient)
	must.Equal(t, "an intent for a registered tool", door.submit("a", "mail").State, intent.Ready)
	must.Equal(t, "one that its executor will refuse", door.submit("too-long", "mail").State, intent.Ready)
	must.Equal(t, "one for an invented tool", door.submit("b", "pigeon").State, intent.Failed)
	f.WantCounts("a", 0, 0)

	f.start(mail)
	door.until("a", intent.Succeeded)
	must.Equal(t, "the code", door.until("too-long", intent.Failed).Error.Code, intent.CodeInvalidArgs)
	f.WantCounts("a", 1, 1)
	f.WantCounts("too-long", 0, 0)
}

func TestHungToolLeavesSlotsForOthers(t *testing.T) {
	f := newFleet(t, teststack.Shared)
	answer := make(chan struct{})
	p := f.start("hung: "+patient+", pay: "+patient, "slots: 4")
	for i := range 12 {
		f.Provider.Script(fmt.Sprint("h", i), faulty.HangUntil(answer))
		p.submit(fmt.Sprint("h", i), "hung")
	}
	p.submit("a", "pay")
	p.until("a", intent.Succeeded)
	must.Equal(t, "the last of the hung tool's", p.view("h11").State, intent.Ready)
	close(answer)
	for i := range 12 {
		p.until(fmt.Sprint("h", i), intent.Succeeded)
		f.WantCounts(fmt.Sprint("h", i), 1, 1)
	}
}
