package ledger

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/access"
	"github.com/semelhq/semel/internal/core/catalog"
	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/internal/core/rules"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/teststack"
	"github.com/semelhq/semel/internal/evidence/sim"
	"github.com/semelhq/semel/tool"
)

// run has the ledger commit by itself until the test ends.
func (l byHand) run() {
	ctx, stop := context.WithCancel(l.t.Context())
	var running sync.WaitGroup
	running.Go(func() { l.Run(ctx) })
	l.t.Cleanup(func() {
		stop()
		running.Wait()
	})
}

func (l byHand) submit(command rules.Command, slot string) <-chan Result {
	results := make(chan Result, 1)
	l.Submit(l.t.Context(), rules.Input{Command: command, Slot: slot}, func(result Result) { results <- result })
	return results
}

func (l byHand) await(results <-chan Result) Result {
	l.t.Helper()
	teststack.Eventually(l.t, "an answer", func() bool { return len(results) > 0 })
	result := <-results
	must.NoError(l.t, result.Err)
	return result
}

func (l byHand) admit(agent, id string) *rules.Asked[rules.Admission] {
	submission := must.Get(intent.Parse(fmt.Appendf(nil, `{"id": %q, "tool": "pay", "args": {"order": %[1]q}}`, id)))(l.t)
	return rules.Ask(rules.NewAdmit(agent, submission))
}

// hold runs a statement in a transaction that stays open.
func (l byHand) hold(statement string, args ...any) pgx.Tx {
	holder := must.Get(l.stack.Pool(l.t).Begin(l.t.Context()))(l.t)
	l.t.Cleanup(func() { _ = holder.Rollback(context.Background()) })
	must.Get(holder.Exec(l.t.Context(), l.sql(statement), args...))(l.t)
	return holder
}

func (l byHand) usePolicy(change func(*tool.Policy)) {
	pay := tool.New("pay", sim.Driver{})
	change(&pay.Policy)
	l.config.Catalog.Store(catalog.New(catalog.Spec{Namespace: l.namespace, Tools: map[string]*tool.Tool{"pay": pay}}))
}

func TestALockedRowHoldsUpOnlyWhatChangesIt(t *testing.T) {
	l := openByHand(t)
	_, running := l.doInSlot(l.admit("bot", "running"), "pay")
	l.do(l.admit("bot", "ready"))
	holder := l.hold(`SELECT FROM {schema}.intents FOR UPDATE`)
	reply := l.submit(rules.Reply{Job: running.Job, Reply: tool.Reply{Verdict: classifier.Succeeded}}, "")
	tick := l.submit(rules.Tick{ID: "ready"}, "pay")
	other := l.submit(l.admit("peer", "other"), "pay")
	l.run()

	must.Equal(t, "another intent's attempt has begun", l.await(other).Job != nil, true)
	must.Equal(t, "the tick was dropped", l.await(tick).Job == nil, true)
	must.Equal(t, "answers to the outcome", len(reply), 0)
	must.NoError(t, holder.Commit(t.Context()))
	l.await(reply)
	must.Equal(t, "the tick's attempt has begun", l.await(l.submit(rules.Tick{ID: "ready"}, "pay")).Job != nil, true)
}

// No search finds this row, so the batch is halved.
func TestABlockedAdmissionKeepsItsID(t *testing.T) {
	l := openByHand(t)
	holder := l.hold(`INSERT INTO {schema}.payloads (id, raw, args, reason) VALUES ('a', '', '', '')`)
	first, second := l.admit("bot", "a"), l.admit("peer", "a")
	blocked, behind, other := l.submit(first, "pay"), l.submit(second, ""), l.submit(l.admit("peer", "b"), "")
	l.run()

	l.await(other)
	must.Equal(t, "answers about the blocked id", len(blocked)+len(behind), 0)
	must.NoError(t, holder.Rollback(t.Context()))
	l.await(blocked)
	l.await(behind)
	must.DeepEqual(t, []bool{first.Answer.Conflict != nil, second.Answer.Conflict != nil}, []bool{false, true})
}

func TestAStuckExecutorHoldsUpOnlyWhatNeedsItsLocks(t *testing.T) {
	l := openByHand(t)
	name, _ := record.ClaimKey.Of("a").Lock()
	holder := l.hold(`SELECT pg_advisory_xact_lock($1)`, lockID(l.namespace, name))
	blocked, other := l.submit(l.admit("bot", "a"), ""), l.submit(l.admit("peer", "b"), "")
	l.run()

	l.await(other)
	must.Equal(t, "answers about the locked id", len(blocked), 0)
	must.NoError(t, holder.Commit(t.Context()))
	l.await(blocked)
}

// The statement that takes the locks runs under the session's timeout, as it runs under the role's behind a pooler.
func TestAStatementTimeoutDoesNotHideAHeldLock(t *testing.T) {
	l := openByHand(t)
	name, _ := record.ClaimKey.Of("a").Lock()
	l.hold(`SELECT pg_advisory_xact_lock($1)`, lockID(l.namespace, name))
	requests := []*request{l.newRequest(t.Context(), rules.Input{Command: l.admit("bot", "a")}, func(Result) {})}
	teststack.Eventually(t, "the lock to count as stuck", func() bool {
		b := newBatch(l.Ledger, requests, locksOf(requests))
		err := l.transact(t.Context(), func(tx *transaction) error {
			must.Get(tx.conn.Exec(t.Context(), `SET statement_timeout = '100ms'`))(t)
			defer func() { _ = tx.conn.Conn().Close(t.Context()) }()
			return b.lock(tx)
		})
		return l.setAside(t.Context(), b, err)
	})
	must.DeepEqual(t, l.queue.stuckLocks(), []int64{lockID(l.namespace, name)})
}

func TestDroppedTicksAreBounded(t *testing.T) {
	t.Parallel()
	q := newQueue()
	for i := range maxSkippedTimers + 1 {
		q.add(&request{ctx: t.Context(), input: rules.Input{Command: rules.Tick{ID: fmt.Sprint(i)}}, blocked: true})
	}
	_, dropped := q.take()
	must.DeepEqual(t, []int{len(dropped), len(q.waiting), len(q.skipUntil)}, []int{maxSkippedTimers + 1, 0, maxSkippedTimers})
}

func TestANewIntentIsCheckedOnceAndBeforeItsBatch(t *testing.T) {
	l := openByHand(t)
	var calls atomic.Int32
	l.usePolicy(func(p *tool.Policy) {
		p.Validate = func(*intent.Args) error { calls.Add(1); return nil }
		p.About = func(intent.Call) []string { calls.Add(1); return nil }
		p.Approval = &tool.Approval{When: func(intent.Call) (bool, error) { calls.Add(1); return false, nil }}
	})
	admitted := l.submit(l.admit("bot", "a"), "pay")
	must.Equal(t, "calls before the batch", calls.Load(), 3)
	l.run()
	must.Equal(t, "its attempt has begun", l.await(admitted).Job != nil, true)
	must.Equal(t, "calls after it", calls.Load(), 3)
}

func TestASlowEvaluationHoldsNoLock(t *testing.T) {
	l := openByHand(t)
	const slow = maxSlowEvaluations + 1
	for i := range slow {
		l.do(l.admit("bot", fmt.Sprint("slow", i)))
	}
	var begun atomic.Int32
	finish := make(chan struct{})
	l.usePolicy(func(p *tool.Policy) {
		p.Approval = &tool.Approval{When: func(call intent.Call) (bool, error) {
			if strings.HasPrefix(call.ID, "slow") {
				begun.Add(1)
				<-finish
			}
			return false, nil
		}}
	})
	var ticks []<-chan Result
	for i := range slow {
		ticks = append(ticks, l.submit(rules.Tick{ID: fmt.Sprint("slow", i)}, "pay"))
	}
	other := l.submit(l.admit("peer", "other"), "pay")
	l.run()

	must.Equal(t, "another agent's attempt has begun", l.await(other).Job != nil, true)
	must.Equal(t, "the tick past the bound was dropped", l.await(ticks[slow-1]).Job == nil, true)
	l.await(l.submit(rules.Ask(rules.Cancel{ID: "slow0", Actor: access.Actor{Name: "bot"}}), ""))
	close(finish)
	must.Equal(t, "the canceled intent has no attempt", l.await(ticks[0]).Job == nil, true)
	must.Equal(t, "the other's has begun", l.await(ticks[1]).Job != nil, true)
	must.Equal(t, "evaluations", begun.Load(), maxSlowEvaluations)
}

func TestASlowTickKeepsItsPlaceInALineThatItHasNotFoundYet(t *testing.T) {
	l := openByHand(t)
	finish := make(chan struct{})
	l.usePolicy(func(p *tool.Policy) {
		p.OrderBy = func(call intent.Call) (json.RawMessage, error) {
			if call.ID == "first" {
				<-finish
			}
			return json.RawMessage(`1`), nil
		}
	})
	l.do(rules.Offer{})
	l.run()
	var ticks []<-chan Result
	for _, id := range []string{"first", "second"} {
		recorded := make(chan Result, 1)
		l.Submit(t.Context(), rules.Input{Command: l.admit("bot", id), Catalog: l.config.Catalog.Load().WithoutTools()}, func(r Result) { recorded <- r })
		l.await(recorded)
		seen := must.Get(l.Read(t.Context(), record.IntentKey.Of(id)))(t).Intents.Get(id)
		ticks = append(ticks, l.submit(rules.Tick{ID: id, Seen: seen}, "pay"))
	}
	for range 3 { // The second tick would have needed two batches.
		l.await(l.submit(rules.Offer{}, ""))
	}
	must.Equal(t, "answers to the second tick", len(ticks[1]), 0)
	close(finish)
	must.DeepEqual(t, []bool{l.await(ticks[0]).Job != nil, l.await(ticks[1]).Job != nil}, []bool{true, false})
}

func TestAReplayThatIsPassedOverKeepsItsPlaceInItsLine(t *testing.T) {
	t.Parallel()
	q := newQueue()
	replay := func(rejoined int, keys ...record.Key) *request {
		r := &request{ctx: t.Context(), input: rules.Input{Command: rules.Ask(rules.Revisit{})}, orderedTool: "pay", rejoined: rejoined, keys: keys}
		q.add(r)
		return r
	}
	slow := replay(slowAfterRejoins, record.LineKey.Of("a"))
	slow.orderedTool = "" // It stands for a plan.
	replay(1, record.LineKey.Of("a"))
	inAnotherLine := replay(1, record.LineKey.Of("b"))
	replay(0) // It has yet to learn its line.
	g, _ := q.take()
	must.Equal(t, "only those that can pass nothing are taken", slices.Equal(g.requests, []*request{slow, inAnotherLine}), true)
}

// A slowIdentity waits before it builds a request that has no argument "extra" but has "second".
type slowIdentity struct {
	sim.Driver
	finish chan struct{}
}

func (d slowIdentity) RequestIdentity(call intent.Call) []byte {
	if args := call.Args.Value(); args["second"] != nil && args["extra"] == nil {
		<-d.finish
	}
	return call.Args.Raw()
}

func TestComparingADuplicateWithItsTwinHoldsNoLock(t *testing.T) {
	l := openByHand(t)
	finish := make(chan struct{})
	pay := tool.New("pay", slowIdentity{finish: finish})
	pay.Policy.Twins.Key = func(call intent.Call) (json.RawMessage, error) { return json.Marshal(call.Agent) }
	l.config.Catalog.Store(catalog.New(catalog.Spec{Namespace: l.namespace, Tools: map[string]*tool.Tool{"pay": pay}}))
	l.do(l.admit("bot", "a"))
	l.run()
	submission := must.Get(intent.Parse([]byte(`{"id": "b", "tool": "pay", "args": {"order": "a", "extra": 1, "second": 1}}`)))(t)
	second := rules.Ask(rules.NewAdmit("bot", submission))
	admitted := l.submit(second, "")
	for i := range 3 {
		l.await(l.submit(l.admit("peer", fmt.Sprint("other", i)), ""))
	}
	must.Equal(t, "answers to the duplicate", len(admitted), 0)
	close(finish)
	l.await(admitted)
	must.DeepEqual(t, second.Answer.Intent.Differs, []string{"extra", "second"})
}

func TestALockedAccountIsFoundWithoutHalving(t *testing.T) {
	l := openByHand(t)
	budget := &tool.Budget{Name: "daily", Tools: []string{"pay"}, Max: "100", Window: time.Hour,
		Per: func(call intent.Call) (json.RawMessage, error) { return json.Marshal(call.Agent) }}
	l.config.Catalog.Store(catalog.New(catalog.Spec{Namespace: l.namespace, Tools: map[string]*tool.Tool{"pay": tool.New("pay", sim.Driver{})}, Budgets: []*tool.Budget{budget}}))
	l.doInSlot(l.admit("bot", "first"), "pay")
	l.hold(`SELECT FROM {schema}.accounts FOR UPDATE`)
	var requests []*request
	for _, agent := range []string{"peer", "bot"} {
		requests = append(requests, l.newRequest(t.Context(), rules.Input{Command: l.admit(agent, agent), Slot: "pay"}, func(Result) {}))
	}
	b := newBatch(l.Ledger, requests, locksOf(requests))
	must.Equal(t, "the batch was blocked", isRowLocked(b.run(t.Context(), func() {})), true)
	must.Equal(t, "only what spends from the locked account is found", slices.Equal(l.findBlocked(t.Context(), b), requests[1:]), true)
}

func TestTicksThatAreTooMuchForABatchGoBehindCallers(t *testing.T) {
	t.Parallel()
	q := newQueue()
	first, second := &request{input: rules.Input{Command: rules.Tick{ID: "a"}}}, &request{input: rules.Input{Command: rules.Tick{ID: "b"}}}
	caller := &request{input: rules.Input{Command: rules.Offer{}}}
	q.waiting = []*request{second, caller}
	q.finish(&group{ranOutAtTick: true}, []*request{first})
	must.Equal(t, "the caller is first, and the ticks keep their order", slices.Equal(q.waiting, []*request{caller, first, second}), true)
}

func TestWritableFollowsCommits(t *testing.T) {
	l := openByHand(t)
	must.NoError(t, l.CheckWritable(t.Context()))

	for _, conn := range l.config.Pool.AcquireAllIdle(t.Context()) {
		must.Get(conn.Exec(t.Context(), `SET default_transaction_read_only = on`))(t)
		conn.Release()
	}
	must.Contain(t, fmt.Sprint(l.CheckWritable(t.Context())), "read-only")
	must.NoError(t, l.CheckWritable(t.Context()))

	l.noteRefusal(&pgconn.PgError{Code: "57P01"}) // A restart shows in the write of no rows for as long as it lasts.
	must.NoError(t, l.CheckWritable(t.Context()))

	l.exec(`CREATE FUNCTION {schema}.no_room() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE disk_full; END $$;
		CREATE TRIGGER no_room BEFORE INSERT ON {schema}.payloads FOR EACH ROW EXECUTE FUNCTION {schema}.no_room()`)
	l.run()
	admitted := l.submit(l.admit("bot", "a"), "")
	teststack.Eventually(t, "the full disk to show", func() bool { return l.CheckWritable(t.Context()) != nil })
	l.exec(`DROP TRIGGER no_room ON {schema}.payloads`)
	l.await(admitted)
	teststack.Eventually(t, "commits to count as working", func() bool { return l.CheckWritable(t.Context()) == nil })
}
