//go:build unix

package server_test

import (
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/dev/faulty"
	"github.com/semelhq/semel/internal/dev/teststack"
)

func TestKilledInMidCall(t *testing.T) {
	f := newFleet(t, teststack.Shared)
	tools := "keyed: " + keyed + ", keyless: " + keyless + `, asked: {http: {url: PAY, headers: {X-Ref: "{{ key }}"}}, timeout: 3s,
		lookup: {http: {url: RECORDS}, found: "size(response.body.data) > 0", absent: "true", every: 50ms, settles_within: 200ms}}`
	steps := map[string]faulty.Step{"keyed": faulty.HangAfter, "keyless": faulty.HangAfter, "asked": faulty.HangAfter, "asked-lost": faulty.HangBefore}
	first := f.start(tools)
	for id, step := range steps {
		f.provider.Script(id, step)
		f.publish(intentFor(id, strings.TrimSuffix(id, "-lost")))
	}
	for id := range steps {
		f.awaitRequests(id, 1)
	}
	first.kill()

	second := f.start(tools)
	for _, id := range []string{"keyed", "asked", "asked-lost"} {
		second.until(id, intent.Succeeded)
	}
	if view := second.until("keyless", intent.Unknown); view.Case == nil || view.Case.Kind != intent.CaseUnknownOutcome {
		t.Errorf("the keyless intent has the case %+v", view.Case)
	}
	f.counts("keyed", 2, 1)
	f.counts("keyless", 1, 1)
	f.counts("asked", 1, 1)
	f.counts("asked-lost", 2, 1)
	equal(t, "warrants with a key", second.warrants("keyed"), "first same_key")
	equal(t, "warrants after a lookup", second.warrants("asked-lost"), "first not_executed")
}

func TestFrozenExecutorSendsNothingTwice(t *testing.T) {
	f := newFleet(t, teststack.Shared)
	tools := "pay: " + keyed
	f.provider.Script("a", faulty.HangAfter)
	frozen := f.start(tools)
	frozen.submit("a", "pay")
	f.awaitRequests("a", 1)
	must(t, teststack.Freeze(frozen.cmd.Process))

	other := f.start(tools)
	f.publish(intentFor("b", "pay")) // which the frozen one may have asked for
	done := other.until("a", intent.Succeeded)
	other.until("b", intent.Succeeded)

	must(t, frozen.cmd.Process.Signal(syscall.SIGCONT))
	must(t, frozen.cmd.Process.Signal(syscall.SIGTERM)) // it records all that it still has to say
	<-frozen.ended
	after := other.view("a")
	equal(t, "the state after the thaw", after.State, intent.Succeeded)
	equal(t, "the result after the thaw", string(after.Result), string(done.Result))
	equal(t, "a case", after.Case, nil)
	f.counts("a", 2, 1)
	f.counts("b", 1, 1)
}

// The executor freezes with its transaction open: its locks must not outlast it for long.
func TestFrozenWhileHoldingLocks(t *testing.T) {
	f := newFleet(t, teststack.Shared)
	tools := "pay: " + keyless
	frozen, other := f.start(tools), f.start(tools)
	blocker := f.lockTable("dedupe")
	go frozen.call(http.MethodPost, "/v1/intents", agentToken, intentFor("a", "pay"), nil)
	blocker.awaitWaiter()
	must(t, teststack.Freeze(frozen.cmd.Process))
	blocker.release()

	teststack.Eventually(t, "the other executor to admit the same id", func() bool {
		return other.call(http.MethodPost, "/v1/intents", agentToken, intentFor("a", "pay"), nil)/100 == 2
	})
	other.until("a", intent.Succeeded)
	must(t, frozen.cmd.Process.Signal(syscall.SIGCONT))
	frozen.submit("b", "pay")
	frozen.until("b", intent.Succeeded)
	f.counts("a", 1, 1)
}

func TestStopsGracefully(t *testing.T) {
	f := newFleet(t, teststack.Shared)
	answer := make(chan struct{})
	f.provider.Script("a", faulty.HangUntil(answer))
	first := f.start("pay: " + patient)
	first.submit("a", "pay")
	f.awaitRequests("a", 1)
	must(t, first.cmd.Process.Signal(syscall.SIGTERM))
	teststack.Eventually(t, "it to begin stopping", func() bool { return strings.Contains(first.logged(), "stopping") })
	equal(t, "readiness while its call finishes", first.call(http.MethodGet, "/readyz", "", "", nil), http.StatusServiceUnavailable)
	close(answer)
	<-first.ended
	equal(t, "the exit status", first.cmd.ProcessState.ExitCode(), 0)
	f.awaitEvent("semel.intent.succeeded", "a")
	f.counts("a", 1, 1)
}

func TestManyStartAtOnceAndShareCopies(t *testing.T) {
	f := newFleet(t, teststack.Shared)
	var all []*process
	for range 3 {
		all = append(all, f.launch(f.DatabaseURL, "pay: "+patient))
	}
	for _, p := range all {
		p.awaitReady()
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
		f.counts(fmt.Sprint("o", i), 1, 1)
	}
}

func TestExecutorsWithDifferentTools(t *testing.T) {
	f := newFleet(t, teststack.Shared)
	const mail = `mail: {http: {url: PAY}, input: {required: [amount], properties: {order: {maxLength: 3}}}}`
	f.start(mail).kill()
	door := f.start("pay: " + patient)
	equal(t, "an intent for a registered tool", door.submit("a", "mail").State, intent.Ready)
	equal(t, "one that its executor will refuse", door.submit("too-long", "mail").State, intent.Ready)
	equal(t, "one for an invented tool", door.submit("b", "pigeon").State, intent.Failed)
	f.counts("a", 0, 0)

	f.start(mail)
	door.until("a", intent.Succeeded)
	equal(t, "the code", door.until("too-long", intent.Failed).Error.Code, intent.CodeInvalidArgs)
	f.counts("a", 1, 1)
	f.counts("too-long", 0, 0)
}

func TestHungToolLeavesSlotsForOthers(t *testing.T) {
	f := newFleet(t, teststack.Shared)
	answer := make(chan struct{})
	p := f.start("hung: "+patient+", pay: "+patient, "slots: 4")
	for i := range 12 {
		f.provider.Script(fmt.Sprint("h", i), faulty.HangUntil(answer))
		p.submit(fmt.Sprint("h", i), "hung")
	}
	p.submit("a", "pay")
	p.until("a", intent.Succeeded)
	equal(t, "the last of the hung tool's", p.view("h11").State, intent.Ready)
	close(answer)
	for i := range 12 {
		p.until(fmt.Sprint("h", i), intent.Succeeded)
		f.counts(fmt.Sprint("h", i), 1, 1)
	}
}
