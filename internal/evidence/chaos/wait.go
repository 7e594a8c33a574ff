//go:build unix

package chaos

import (
	"context"
	"fmt"
	"time"
)

const (
	pollEvery = 50 * time.Millisecond
	// tryFor bounds the first try at something that a fault may have left without an answer.
	tryFor = 2 * time.Second
	// recoverWithin is how long anything may take to come back from a fault.
	recoverWithin = 2 * time.Minute
)

func receive(ctx context.Context, c <-chan struct{}) error {
	select {
	case <-c:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// retry tries until there is no error, or recoverWithin has passed. A try that runs out
// of time doubles the next one's, or on an overloaded machine none would ever finish.
func retry(ctx context.Context, what string, try func(context.Context) error) error {
	for began, allowed := time.Now(), tryFor; ; {
		once, cancel := context.WithTimeout(ctx, allowed)
		err := try(once)
		if once.Err() != nil {
			allowed = min(2*allowed, recoverWithin/4)
		}
		cancel()
		switch {
		case err == nil:
			return nil
		case time.Since(began) > recoverWithin:
			return fmt.Errorf("waited %s in vain for %s: %w", recoverWithin, what, err)
		}
		if err := sleep(ctx, pollEvery); err != nil {
			return err
		}
	}
}

// A turn is held from a fault until what it broke is back.
type turn chan struct{}

func newTurn() turn {
	t := make(turn, 1)
	t.give()
	return t
}

func (t turn) take(ctx context.Context) error { return receive(ctx, t) }
func (t turn) give()                          { t <- struct{}{} }
