//go:build unix

package chaos

import (
	"context"
	"fmt"
	"time"
)

const (
	pollEvery = 50 * time.Millisecond
	// tryFor bounds one try at something that a fault may have left without an answer.
	tryFor = 2 * time.Second
	// patience is how long anything may take to come back from a fault.
	patience = 2 * time.Minute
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

// persist tries until there is no error, or patience has run out.
func persist(ctx context.Context, what string, try func(context.Context) error) error {
	for began := time.Now(); ; {
		once, cancel := context.WithTimeout(ctx, tryFor)
		err := try(once)
		cancel()
		switch {
		case err == nil:
			return nil
		case time.Since(began) > patience:
			return fmt.Errorf("waited %s in vain for %s: %w", patience, what, err)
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
