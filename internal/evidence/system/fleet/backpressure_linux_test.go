package fleet_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/teststack"
)

// memory is the bytes of the process's heap and stacks that are resident.
func (p *process) memory() int {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.Cmd.Process.Pid))
	must.NoError(p.T, err)
	_, rest, _ := strings.Cut(string(status), "RssAnon:")
	var kilobytes int
	_, err = fmt.Sscan(rest, &kilobytes)
	must.NoError(p.T, err)
	return kilobytes << 10
}

func TestABacklogWaitsInJetStreamWhileTheDatabaseIsStuck(t *testing.T) {
	f := newFleet(t, teststack.Shared)
	const size, window, first, all = 400 << 10, 16 << 20, 50, 200
	p, js := f.start(`pay: {http: {url: PAY}, timeout: 2m}`), f.JetStream(t)
	send := func(from, to int) {
		var messages []string
		for i := from; i < to; i++ {
			// Spaces make a message large, and cost the rest of the test little.
			messages = append(messages, strings.Replace(intentFor(fmt.Sprint("n", i), "pay"), ",", ","+strings.Repeat(" ", size), 1))
		}
		f.publish(messages...)
	}
	state := func() *jetstream.ConsumerInfo {
		stream, err := js.Stream(t.Context(), f.streams.Intents())
		must.NoError(t, err)
		return <-stream.ListConsumers(t.Context()).Info()
	}
	stuck := f.lockTable("dedupe")
	send(0, first)
	stuck.awaitWaiter()
	teststack.Eventually(t, "the executor to take its fill", func() bool { return state().NumAckPending >= window/size-3 })

	before := p.memory()
	send(first, all)
	// A batch that fails is tried again, and must free no room for more.
	teststack.Eventually(t, "the executor to report the database", func() bool {
		f.number("SELECT count(pg_terminate_backend(pid)) FROM pg_locks WHERE relation = $1::regclass AND NOT granted", stuck.table)
		return strings.Contains(p.Logged(), "not taking writes")
	})
	stuck.awaitWaiter()
	grown, now := p.memory()-before, state()
	t.Logf("it holds %d intents and %d wait; its memory went from %d to %d MiB", now.NumAckPending, now.NumPending, before>>20, (before+grown)>>20)
	if now.NumAckPending > window/size || int(now.NumPending)+now.NumAckPending != all {
		t.Errorf("it holds %d intents, and %d wait", now.NumAckPending, now.NumPending)
	}
	if added := (all - first) * size; grown > added/2 {
		t.Errorf("its memory grew by %d MiB while the backlog grew by %d MiB", grown>>20, added>>20)
	}
	f.WantCounts("n0", 0, 0)

	stuck.release()
	teststack.Eventually(t, "the backlog to drain", func() bool {
		now := state()
		return now.NumPending == 0 && now.NumAckPending == 0 && f.number("SELECT count(*) FROM intents WHERE state = 'succeeded'") == all
	})
	for i := range all {
		f.WantCounts(fmt.Sprint("n", i), 1, 1)
	}
}
