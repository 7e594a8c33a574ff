// Package memory owns an executor's budget: the bytes that requests, calls, replies and
// answers may hold at once. Work that does not fit waits. It imports nothing of Semel.
//
// The budget is split by use, and work waits for the uses in the order in which they
// are declared, so no two pieces of work can wait for each other.
package memory

import (
	"slices"
	"sync"
	"sync/atomic"
)

const (
	// Size is an executor's budget. It leaves half of 1 GiB for the ledger's batches, for connections and for garbage.
	Size = 512 << 20
	// Small is the most that is not counted. It is about what a connection costs anyway, and spares ordinary work any lock.
	Small = 32 << 10
	// maxHeldPerFree is how much an owner may hold for each byte that is still free. A lone
	// owner gets three quarters of a share, so one that is stuck never leaves the others with none.
	maxHeldPerFree = 3
)

// A Use is what bytes are held for. Each has its own share of the budget.
type Use int

// The uses.
const (
	// Arriving is for bodies that were given room as they came. Nobody waits for it.
	Arriving Use = iota
	// Calls is for the arguments of calls in flight, and for results until they are committed.
	// Nobody waits for it either, but a tool that has used it up begins no more calls.
	Calls
	// Requests and Replies are for bodies that had to wait. Each then gets room for the whole of it.
	Requests
	Replies
	// Decoding is for JSON as Go values. It is held only while computing.
	Decoding
	// Answers is for what is on its way to a client.
	Answers
	uses
)

// sixteenths is each use's share.
var sixteenths = [uses]int{Arriving: 1, Calls: 4, Requests: 2, Replies: 2, Decoding: 5, Answers: 2}

// A Budget is safe for concurrent use.
type Budget struct {
	// inUse is set while anything is held.
	inUse atomic.Bool

	// mu also guards the accounts.
	mu     sync.Mutex
	shares [uses]share
}

type share struct {
	size, used int
	byOwner    map[string]int
	waiting    []*claim
}

// A claim asks that an account may hold this many bytes in all.
type claim struct {
	account *Account
	bytes   int
	// settled is closed once they are held, or the account is closed.
	settled chan struct{}
}

// New returns a budget of this many bytes.
func New(size int) *Budget {
	b := &Budget{}
	for use := range uses {
		b.shares[use] = share{size: size / 16 * sixteenths[use], byOwner: map[string]int{}}
	}
	return b
}

// Usage says how many bytes are held for a use, and how many claims wait for it.
func (b *Budget) Usage(use Use) (held, waiting int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.shares[use].used, len(b.shares[use].waiting)
}

// Crowded reports whether a tool should begin no more calls, because they would only wait for memory. A nil budget is never crowded.
func (b *Budget) Crowded(tool string) bool {
	if b == nil || !b.inUse.Load() {
		return false
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	calls := &b.shares[Calls]
	if calls.byOwner[tool] > 0 && !calls.fits(tool, Small) {
		return true
	}
	isOwn := func(c *claim) bool { return c.account.owner == tool }
	return slices.ContainsFunc(b.shares[Replies].waiting, isOwn) || slices.ContainsFunc(b.shares[Decoding].waiting, isOwn)
}

// fits reports whether an owner may have more bytes. What is larger than the share runs alone.
func (s *share) fits(owner string, more int) bool {
	held, left := s.byOwner[owner], s.size-s.used-more
	return s.used == 0 || left >= 0 && (held == 0 || held+more <= maxHeldPerFree*left)
}

// set changes what an account holds.
func (b *Budget) set(a *Account, use Use, bytes int) {
	s, more := &b.shares[use], bytes-a.held[use]
	a.held[use] = bytes
	s.used += more
	s.byOwner[a.owner] += more
	if s.byOwner[a.owner] == 0 {
		delete(s.byOwner, a.owner)
	}
	b.inUse.Store(slices.ContainsFunc(b.shares[:], func(s share) bool { return s.used > 0 }))
}

// serve grants the claims that fit, each owner's in their order. An owner that
// holds nothing is not overtaken, or a large claim might never find room.
func (b *Budget) serve(use Use) {
	s := &b.shares[use]
	var passedOver []string
	stopped := false
	s.waiting = slices.DeleteFunc(s.waiting, func(c *claim) bool {
		a := c.account
		switch more := c.bytes - a.held[use]; {
		case a.closed.Load() || more <= 0:
		case stopped || slices.Contains(passedOver, a.owner):
			return false
		case s.fits(a.owner, more):
			b.set(a, use, c.bytes)
		default:
			passedOver = append(passedOver, a.owner)
			stopped = s.byOwner[a.owner] == 0
			return false
		}
		close(c.settled)
		return true
	})
}

// enqueue puts a claim behind the others, and reports whether it was settled at once.
func (b *Budget) enqueue(use Use, c *claim) bool {
	s := &b.shares[use]
	s.waiting = append(s.waiting, c)
	b.serve(use)
	return len(s.waiting) == 0 || s.waiting[len(s.waiting)-1] != c
}

// withdraw takes a claim out of its queue, if it is still there.
func (b *Budget) withdraw(use Use, c *claim) {
	s := &b.shares[use]
	s.waiting = slices.DeleteFunc(s.waiting, func(other *claim) bool { return other == c })
	b.serve(use)
}
