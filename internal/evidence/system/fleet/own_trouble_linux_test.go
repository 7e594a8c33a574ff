package fleet_test

import (
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/teststack"
)

// oneTry would be dead after its first attempt that counts, and has next to no patience.
const oneTry = `pay: {http: {url: PAY}, timeout: 2s, retry: {attempts: 1, initial: 1ms, max: 1ms}, breaker: {after: 1, probe: 5m}}`

func TestASlowCommitCostsNoAttempt(t *testing.T) {
	f := newFleet(t, teststack.Shared)
	p := f.start(oneTry)
	must.Get(f.Pool(t).Exec(t.Context(), strings.ReplaceAll(`
		CREATE FUNCTION {schema}.slowly() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM pg_sleep(0.5); RETURN NULL; END $$;
		CREATE TRIGGER slowly AFTER INSERT ON {schema}.journal FOR EACH ROW WHEN (new.state = 'running') EXECUTE FUNCTION {schema}.slowly()`, "{schema}", f.Namespace)))(t)
	p.submit("a", "pay")
	p.until("a", intent.Succeeded)
	must.Contain(t, p.warrants("a"), "first not_executed")
	f.WantCounts("a", 1, 1)
}

func TestRunningOutOfDescriptorsCostsNoAttempt(t *testing.T) {
	f := newFleet(t, teststack.Shared)
	p := f.start(oneTry)
	var usual unix.Rlimit
	must.NoError(t, unix.Prlimit(p.Cmd.Process.Pid, unix.RLIMIT_NOFILE, nil, &usual))
	must.NoError(t, unix.Prlimit(p.Cmd.Process.Pid, unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: 3, Max: usual.Max}, nil))
	f.publish(intentFor("a", "pay"))
	teststack.Eventually(t, "a call to find no descriptor", func() bool { return strings.Contains(p.Logged(), "run out of file descriptors") })
	must.NoError(t, unix.Prlimit(p.Cmd.Process.Pid, unix.RLIMIT_NOFILE, &usual, nil))
	p.until("a", intent.Succeeded)
	f.WantCounts("a", 1, 1)
}
