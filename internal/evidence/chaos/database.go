//go:build unix

package chaos

import (
	"context"
	"errors"
	"fmt"
	"time"
)

const (
	backupName = "backup"
	// A backup is at least backupAge old when it is used, and was taken up to backupRounds rounds before.
	backupAge    = 2 * time.Second
	backupRounds = 2

	// selectHorizon gives a time before which no commit that is still to come can have begun.
	selectHorizon = `SELECT least(now(), min(xact_start)) FROM pg_stat_activity WHERE backend_type = 'client backend'`
)

// A backup is the one that the next loss goes back to. It has every commit from before its horizon.
type backup struct{ horizon, ended time.Time }

// losesCommits reports whether a fault makes the database forget.
func (f *fault) losesCommits() bool { return f.kind == restore || f.kind == failover }

func (f *fault) stopsDatabase() bool { return f.kind == crash || f.losesCommits() }

// planBackups gives each loss a round that takes its backup. Other faults may come in between, but no wipe, no clock step and no other loss.
func planBackups(faults []*fault) {
	for i, f := range faults {
		if !f.losesCommits() {
			continue
		}
		first := i
		for first > max(0, i-backupRounds) && faults[first-1].kind != wipe && faults[first-1].kind != clockStep && !faults[first-1].losesCommits() {
			first--
		}
		faults[first].backsUpFor = f
	}
}

// backUp takes the backup for a loss, once the database knows the present witness.
func (r *run) backUp(ctx context.Context, loss *fault) error {
	if err := r.broker.take(ctx); err != nil {
		return err
	}
	defer r.broker.give()
	if err := r.awaitWitnessed(ctx, 0); err != nil {
		return err
	}
	if err := r.pool.QueryRow(ctx, selectHorizon).Scan(&r.backup.horizon); err != nil {
		return err
	}
	defer func() { r.backup.ended = time.Now() }()
	if loss.kind == failover {
		return r.postgres.Run(ctx, "pg_basebackup", "-D", backupName, "--write-recovery-conf", "--checkpoint=fast", "--no-sync", "--no-manifest")
	}
	return r.postgres.BackUp(ctx, backupName)
}

// awaitDatabaseFault takes every turn. A NATS fault takes the witness away, and so does the end of a freeze, for that executor.
func (r *run) awaitDatabaseFault(ctx context.Context, f *fault) error {
	if err := r.broker.take(ctx); err != nil {
		return err
	}
	for i := range r.executors {
		if err := r.executors[i].take(ctx); err != nil {
			return err
		}
	}
	if err := r.awaitWitnessed(ctx, witnessCalm); err != nil {
		return err
	}
	if f.losesCommits() {
		return sleep(ctx, backupAge-time.Since(r.backup.ended))
	}
	return nil
}

// stopDatabase makes a crash or a loss. NATS is left alone until the database has been compared with the witness.
func (r *run) stopDatabase(ctx context.Context, f *fault) error {
	if err := r.awaitWitnessed(ctx, 0); err != nil {
		return err
	}
	for i := range r.executors {
		if i != f.victim {
			r.executors[i].give()
		}
	}
	var err error
	if victim := &r.executors[f.victim]; f.losesCommits() {
		err = r.lose(ctx, f, victim)
	} else {
		err = r.crash(ctx, victim, f.nth%2 == 1)
	}
	if err != nil {
		return err
	}
	r.repair(r.broker.turn, func() error { return r.awaitWitnessed(ctx, 0) })
	return nil
}

// crash may also kill an executor while it holds outcomes that it cannot write.
func (r *run) crash(ctx context.Context, victim *executor, alsoKill bool) error {
	err := r.postgres.Crash()
	if err == nil && alsoKill {
		r.report.Faults[kill]++
		err = r.kill(ctx, victim)
	} else {
		victim.give()
	}
	if err != nil {
		return err
	}
	return r.postgres.Restart(ctx)
}

// lose goes back to the backup. Every other time an executor is frozen first, and wakes with what the old database told it.
func (r *run) lose(ctx context.Context, f *fault, victim *executor) error {
	loss, err := r.noteLoss(ctx)
	if err != nil {
		return err
	}
	if f.nth%2 == 1 {
		r.report.Faults[freeze]++
		if err := r.freeze(ctx, victim, r.options.Freeze); err != nil {
			return err
		}
	} else {
		victim.give()
	}
	if err := r.postgres.Crash(); err != nil {
		return err
	}
	loss.Crashed = time.Now()
	r.losses = append(r.losses, loss)
	if err := r.postgres.GoBackTo(backupName); err != nil {
		return err
	}
	if err := r.postgres.Restart(ctx); err != nil {
		return err
	}
	if f.kind == failover {
		return r.promote(ctx)
	}
	return nil
}

// promote first leaves the executors a moment with a standby, which answers reads from the past and refuses writes.
func (r *run) promote(ctx context.Context) error {
	if err := sleep(ctx, timeout); err != nil {
		return err
	}
	r.pool.Reset()
	var promoted bool
	if err := r.pool.QueryRow(ctx, `SELECT pg_promote()`).Scan(&promoted); err != nil {
		return fmt.Errorf("promoting the standby: %w", err)
	}
	if !promoted {
		return errors.New("the standby was not promoted within a minute")
	}
	return nil
}
