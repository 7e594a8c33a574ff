//go:build unix

package chaos

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/semelhq/semel/internal/evidence/chaos/audit"
)

// A clock is PostgreSQL's, which libfaketime shifts by what a file says. No other process's clock changes.
type clock struct{ dir string }

func (c clock) file() string { return filepath.Join(c.dir, "offset") }

// startClock returns what PostgreSQL needs in its environment to have a clock that can be stepped.
func (s *stack) startClock() (env []string, err error) {
	libraries, _ := filepath.Glob("/usr/lib*/*/faketime/libfaketime.so.1") // The pattern is well formed.
	if len(libraries) == 0 {
		return nil, errors.New("libfaketime is not installed; on Debian, run `apt-get install libfaketime`")
	}
	if s.clock.dir, err = os.MkdirTemp("", "semel-clock-"); err != nil {
		return nil, err
	}
	s.closers = append(s.closers, func() error { return os.RemoveAll(s.clock.dir) })
	env = []string{"LD_PRELOAD=" + libraries[0], "FAKETIME_TIMESTAMP_FILE=" + s.clock.file(), "FAKETIME_NO_CACHE=1", "FAKETIME_DONT_FAKE_MONOTONIC=1", "NO_FAKE_STAT=1"}
	return env, errors.Join(os.Chmod(s.clock.dir, 0o755), s.clock.set(0)) // PostgreSQL may run as another user.
}

func (c clock) set(offset time.Duration) error {
	next := c.file() + ".next"
	if err := os.WriteFile(next, fmt.Appendf(nil, "%+d\n", offset/time.Second), 0o644); err != nil {
		return err
	}
	return os.Rename(next, c.file())
}

// stepClock moves PostgreSQL's clock by twice the settle time, and sets it right after a while. Every other time it goes back first.
// It holds the broker's turn, so no backup or loss is timed by a wrong clock.
func (r *run) stepClock(ctx context.Context, f *fault) error {
	step := audit.ClockStep{From: time.Now(), By: (2 * r.options.settlesWithin()).Truncate(time.Second)}
	if f.nth%2 == 1 {
		step.By = -step.By
	}
	if err := r.clock.set(step.By); err != nil {
		return err
	}
	var now time.Time
	if err := r.pool.QueryRow(ctx, `SELECT clock_timestamp()`).Scan(&now); err != nil {
		return err
	}
	if moved := now.Sub(step.From); (moved - step.By).Abs() > step.By.Abs()/2 {
		return fmt.Errorf("PostgreSQL's clock moved by %s, and not by %s", moved, step.By)
	}
	r.repair(r.broker.turn, func() error {
		err := errors.Join(sleep(ctx, f.lasts), r.clock.set(0))
		step.Until = time.Now()
		r.load.ClockSteps = append(r.load.ClockSteps, step)
		return err
	})
	return nil
}
