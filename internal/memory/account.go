package memory

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// An Account is what one request or call holds. It is also the context that carries it.
// A nil account counts nothing and never waits.
type Account struct {
	context.Context
	// OnWait, if set, is called on a goroutine of its own when the account first waits.
	OnWait func(closed <-chan struct{})

	budget *Budget
	// owner is the agent or the tool that is held to its part of each share.
	owner string
	// counted is set once it has asked for more than is small, or has waited.
	counted atomic.Bool
	closed  atomic.Bool

	held [uses]int
	// waited is the time that it has lost to waiting. While pauses is above 0, more is being lost since pausedAt.
	waited   time.Duration
	pauses   int
	pausedAt time.Time
	onClose  func()
}

type accountKey struct{}

// Open begins an account, which the caller must close.
func (b *Budget) Open(ctx context.Context, owner string) *Account {
	return &Account{Context: ctx, budget: b, owner: owner}
}

// From returns the account that a context carries, or nil.
func From(ctx context.Context) *Account {
	a, _ := ctx.Value(accountKey{}).(*Account)
	return a
}

// Value implements [context.Context].
func (a *Account) Value(key any) any {
	if key == (accountKey{}) {
		return a
	}
	return a.Context.Value(key)
}

func (a *Account) lock() {
	a.counted.Store(true)
	a.budget.mu.Lock()
}

func (a *Account) unlock() { a.budget.mu.Unlock() }

// Try makes the account hold at least this many bytes for a use, if that needs no waiting.
func (a *Account) Try(use Use, bytes int) bool {
	if a == nil || bytes <= Small {
		return true
	}
	a.lock()
	defer a.unlock()
	c := &claim{a, bytes, make(chan struct{})}
	granted := a.budget.enqueue(use, c)
	if !granted {
		a.budget.withdraw(use, c)
	}
	return granted
}

// Wait makes the account hold at least this many bytes for a use. It gives up
// what it held for that use while it waits. It fails only if ctx ends.
func (a *Account) Wait(ctx context.Context, use Use, bytes int) error {
	if a.Try(use, bytes) {
		return nil
	}
	resume := a.Pause()
	defer resume()
	c := &claim{a, bytes, make(chan struct{})}
	a.lock()
	a.budget.set(a, use, 0)
	a.budget.enqueue(use, c)
	a.unlock()
	select {
	case <-c.settled:
		return nil
	case <-ctx.Done():
	}
	a.lock()
	defer a.unlock()
	a.budget.withdraw(use, c)
	return ctx.Err()
}

// WaitOut is [Account.Wait] for work that must not be given up, such as reading
// a reply. The wait ends because every holder has a deadline of its own.
func (a *Account) WaitOut(use Use, bytes int) {
	_ = a.Wait(context.Background(), use, bytes) // That context never ends.
}

// Set records how many bytes the account holds for a use, whether or not they fit.
func (a *Account) Set(use Use, bytes int) {
	if a == nil || bytes <= Small && !a.counted.Load() {
		return
	}
	a.lock()
	defer a.unlock()
	if bytes <= Small || a.closed.Load() {
		bytes = 0
	}
	if bytes != a.held[use] {
		a.budget.set(a, use, bytes)
		a.budget.serve(use)
	}
}

// Release gives back what the account holds for some uses.
func (a *Account) Release(uses ...Use) {
	for _, use := range uses {
		a.Set(use, 0)
	}
}

// Close gives back all that the account holds, and ends its waits.
func (a *Account) Close() {
	if a == nil {
		return
	}
	a.closed.Store(true)
	if !a.counted.Load() {
		return
	}
	a.lock()
	defer a.unlock()
	if a.onClose != nil {
		a.onClose()
	}
	for use := range uses {
		a.budget.set(a, use, 0)
		a.budget.serve(use)
	}
}

// Pause counts the time until resume is called as lost to waiting.
func (a *Account) Pause() (resume func()) {
	if a == nil {
		return func() {}
	}
	a.lock()
	defer a.unlock()
	if a.OnWait != nil && a.pausedAt.IsZero() && !a.closed.Load() {
		closed := make(chan struct{})
		a.onClose = sync.OnceFunc(func() { close(closed) })
		go a.OnWait(closed)
	}
	if a.pauses == 0 {
		a.pausedAt = time.Now()
	}
	a.pauses++
	return func() {
		a.lock()
		defer a.unlock()
		a.pauses--
		if a.pauses == 0 {
			a.waited += time.Since(a.pausedAt)
		}
	}
}

// timeWaited is the time that the account has lost to waiting, and whether it still waits.
func (a *Account) timeWaited() (waited time.Duration, waits bool) {
	if a == nil || !a.counted.Load() {
		return 0, false
	}
	a.lock()
	defer a.unlock()
	if a.pauses > 0 {
		return a.waited + time.Since(a.pausedAt), true
	}
	return a.waited, false
}

// CutWhenDone is [context.AfterFunc] for cutting a call short. It first gives the call back
// the time that it has waited for memory, since a reply that was left unread would be a doubt.
func CutWhenDone(ctx context.Context, cut func()) (stop func() bool) {
	return context.AfterFunc(ctx, func() {
		const leastSleep = 10 * time.Millisecond
		a, began := From(ctx), time.Now()
		for a != nil && !a.closed.Load() {
			waited, waits := a.timeWaited()
			left := waited - time.Since(began)
			if left <= 0 && !waits {
				break
			}
			time.Sleep(min(max(left, leastSleep), time.Second))
		}
		cut()
	})
}
