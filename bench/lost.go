package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"

	"github.com/semelhq/semel/internal/dev/faulty"
)

const loseEvery = 10

// lost has a keyless provider make every tenth job's effect, and then cut the connection. A second request is answered.
func lost(ctx context.Context, r *runner, contenders []contender) (string, error) {
	keyless := *r.stack
	keyless.keyless = true
	var rows [][]string
	for _, c := range contenders {
		ids := r.issue(c, r.lossy)
		for i := loseEvery - 1; i < len(ids); i += loseEvery {
			keyless.provider.Script(order(ids[i], 0), faulty.LoseReply)
		}
		sys, err := c.start(ctx, &keyless, r.schema(c))
		if err != nil {
			return "", err
		}
		heard := &listener{system: sys, reports: map[string]error{}}
		_, err = closedLoop(submitters)(ctx, heard, ids)
		if err := errors.Join(err, sys.stop()); err != nil {
			return "", fmt.Errorf("%s: %w", c.id, err)
		}
		var duplicates, done, doubts, failed int
		for id, report := range heard.reports {
			effects := keyless.provider.Effects(order(id, 0))
			duplicates += effects - 1
			switch {
			case effects == 0:
				return "", fmt.Errorf("%s made no effect for %s, though the provider refuses nothing", c.id, id)
			case report == nil:
				done++
			case errors.Is(report, errInDoubt):
				doubts++
			default:
				failed++
			}
		}
		r.keep(c, "duplicates", float64(duplicates))
		r.say("%-14s %d duplicates", c.id, duplicates)
		rows = append(rows, []string{c.title, strconv.Itoa(duplicates), strconv.Itoa(done), strconv.Itoa(doubts), strconv.Itoa(failed)})
	}
	return fmt.Sprintf("A keyless provider loses the reply to %d of %d jobs, after making the effect.\n\n", r.lossy/loseEvery, r.lossy) +
		markdown([]string{"Contender", "Duplicates", "Reported done", "Left in doubt", "Reported failed, though it took effect"}, rows), nil
}

// A listener notes what a system reports of each job, and fails only if it reports nothing.
type listener struct {
	system
	mu      sync.Mutex
	reports map[string]error
}

func (l *listener) do(ctx context.Context, id string) error {
	err := l.system.do(ctx, id)
	if err != nil && !errors.Is(err, errInDoubt) && !errors.Is(err, errFailed) {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.reports[id] = err
	return nil
}
