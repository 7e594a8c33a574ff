//go:build unix

package chaos

import (
	"context"
	"errors"
	"syscall"
	"time"

	"github.com/semelhq/semel/internal/dev/devstack"
	"github.com/semelhq/semel/internal/dev/faulty"
)

// The kinds of fault, as a report names them.
const (
	kill       = "executor killed"
	freeze     = "executor frozen"
	crash      = "database crashed"
	restore    = "database restored from a backup"
	failover   = "database failed over to a standby that was behind"
	cutBefore  = "connection cut before COMMIT arrived"
	cutAfter   = "connection cut after COMMIT took effect"
	leaderLost = "NATS leader killed"
	wipe       = "streams wiped"
	clockStep  = "database's clock stepped, and set right"
)

// killsPer is how many kills there are for one of each kind.
var killsPer = []struct {
	kind  string
	kills int
}{{kill, 1}, {freeze, 5}, {cutBefore, 4}, {cutAfter, 4}, {crash, 10}, {leaderLost, 10}, {wipe, 10}, {restore, 5}, {failover, 5}, {clockStep, 10}}

type fault struct {
	kind string
	// nth counts those of its kind, which take turns at their variants.
	nth, victim int
	lasts       time.Duration
	// The trigger goes to the victim, and the provider holds its call until release is closed.
	trigger message
	release chan struct{}
	// backsUpFor is the loss whose backup is taken before this fault's round.
	backsUpFor *fault
}

func (l *load) faults(o Options) (faults []*fault) {
	for _, share := range killsPer {
		for nth := range max(1, o.Kills/share.kills) {
			f := &fault{kind: share.kind, nth: nth, victim: l.random.IntN(fleet), lasts: o.Freeze, release: make(chan struct{})}
			if nth > 0 {
				f.lasts = time.Duration(l.random.Int64N(int64(o.Freeze)))
			}
			ask := l.ask(pick(l, agentNames), contracts[len(faults)%len(contracts)])
			l.provider.Script(ask.Args.Order, pick(l, []faulty.Step{faulty.HangUntil(f.release), {NoEffect: true, ReplyGate: f.release, Drop: true}}))
			f.trigger = l.intent(ask)
			f.trigger.http, f.trigger.door = true, f.victim
			faults = append(faults, f)
		}
	}
	l.random.Shuffle(len(faults), func(i, j int) { faults[i], faults[j] = faults[j], faults[i] })
	planBackups(faults)
	return faults
}

// await waits until what a fault is to break has come back from the last.
func (r *run) await(ctx context.Context, f *fault) error {
	if f.stopsDatabase() {
		return r.awaitDatabaseFault(ctx, f)
	}
	if f.kind == leaderLost || f.kind == wipe || f.kind == clockStep {
		return r.broker.take(ctx)
	}
	return r.executors[f.victim].take(ctx)
}

// injectFault makes a fault while a call is in flight, and leaves the repair to go on behind it.
func (r *run) injectFault(ctx context.Context, f *fault) error {
	victim := &r.executors[f.victim]
	if f.kind == cutBefore || f.kind == cutAfter {
		defer victim.give()
		return r.cut(ctx, f)
	}
	defer close(f.release)
	if err := r.sendTrigger(ctx, f); err != nil {
		return err
	}
	r.report.Faults[f.kind]++
	switch f.kind {
	case kill:
		return r.kill(ctx, victim)
	case freeze:
		return r.freeze(ctx, victim, f.lasts)
	case crash, restore, failover:
		return r.stopDatabase(ctx, f)
	case clockStep:
		return r.stepClock(ctx, f)
	case leaderLost:
		return r.killLeader(ctx, f.nth%raftGroups)
	}
	if err := r.broker.wipe(ctx); err != nil {
		return err
	}
	r.repair(r.broker.turn, func() error { return r.broker.awaitWhole(ctx) })
	return nil
}

// sendTrigger sends the trigger, and waits until its call is at the provider. It waits
// only so long, since an earlier fault may have left the trigger in doubt, and uncalled.
func (r *run) sendTrigger(ctx context.Context, f *fault) error {
	if err := r.agents.send(ctx, f.trigger); err != nil {
		return err
	}
	soon, cancel := context.WithTimeout(ctx, tryFor)
	defer cancel()
	_ = r.provider.AwaitRequests(soon, r.load.Asked[f.trigger.id].Args.Order, 1)
	return ctx.Err()
}

func (r *run) repair(t turn, work func() error) {
	r.repairs.Go(func() error {
		defer t.give()
		return work()
	})
}

func (r *run) kill(ctx context.Context, victim *executor) error {
	if err := victim.end(ctx, syscall.SIGKILL); err != nil {
		return err
	}
	if err := r.serve(victim); err != nil {
		return err
	}
	r.repair(victim.turn, func() error { return r.awaitReady(ctx, victim) })
	return nil
}

func (r *run) freeze(ctx context.Context, victim *executor, lasts time.Duration) error {
	began := time.Now()
	if err := devstack.Freeze(victim.cmd.Process); err != nil {
		return err
	}
	r.repair(victim.turn, func() error {
		return errors.Join(sleep(ctx, lasts-time.Since(began)), victim.cmd.Process.Signal(syscall.SIGCONT))
	})
	return nil
}

// cut breaks the commit that records the trigger and begins its attempt, or every other time, the one that records its outcome.
func (r *run) cut(ctx context.Context, f *fault) error {
	arm := r.proxy.LoseCommit
	if f.kind == cutAfter {
		arm = r.proxy.LoseCommitReply
	}
	var sprung <-chan struct{}
	if f.nth%2 == 0 {
		sprung = arm(f.trigger.id)
	}
	err := r.sendTrigger(ctx, f)
	if sprung == nil {
		sprung = arm(f.trigger.id)
	}
	close(f.release)
	if err != nil {
		return err
	}
	r.report.Faults[f.kind]++
	return retry(ctx, "a commit that names "+f.trigger.id, func(once context.Context) error {
		if err := receive(once, sprung); err != nil {
			// On a slow machine the outcome was in before the trap was set.
			return errors.Join(err, r.agents.send(ctx, f.trigger))
		}
		return nil
	})
}

// killLeader keeps the node away until another has taken over.
func (r *run) killLeader(ctx context.Context, group int) error {
	lost, err := r.broker.leader(ctx, group, nil)
	if err != nil {
		return err
	}
	if err := lost.end(ctx, syscall.SIGKILL); err != nil {
		return err
	}
	r.repair(r.broker.turn, func() error {
		if _, err := r.broker.leader(ctx, group, lost); err != nil {
			return err
		}
		if err := r.startNode(lost); err != nil {
			return err
		}
		return r.broker.awaitWhole(ctx)
	})
	return nil
}
