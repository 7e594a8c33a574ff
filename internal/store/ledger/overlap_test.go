package ledger

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/internal/core/rules"
)

func queued(q *queue, locks ...int64) {
	for _, lock := range locks {
		q.add(&request{ctx: context.Background(), locks: []int64{lock}})
	}
}

func distinct(from int64, n int) (locks []int64) {
	for i := range n {
		locks = append(locks, from+int64(i))
	}
	return locks
}

func TestASecondBatchWaitsForTheStepsAndForACrowd(t *testing.T) {
	q := newQueue()
	queued(q, 1)
	first := nextGroup(q)
	queued(q, distinct(100, minOverlap-1)...)
	if q.allowOverlap(first); nextGroup(q) != nil {
		t.Fatal("a few commands began a second batch")
	}
	queued(q, 2)
	second := nextGroup(q)
	if second == nil || len(second.requests) != minOverlap {
		t.Fatalf("the second batch is %+v", second)
	}
	q.finish(first, nil)
	if queued(q, distinct(200, minOverlap)...); nextGroup(q) != nil {
		t.Fatal("a batch began while another could still hand commands back")
	}
}

func TestCommandsThatShareALockKeepTheirOrder(t *testing.T) {
	q := newQueue()
	queued(q, 1)
	first := nextGroup(q)
	q.allowOverlap(first)
	queued(q, distinct(100, minOverlap)...)
	queued(q, 1, 2)
	second := nextGroup(q)
	if len(second.requests) != minOverlap {
		t.Fatalf("the second batch has %d commands; it must end before the one whose lock is in flight", len(second.requests))
	}
	q.finish(second, nil)
	q.finish(first, first.requests)
	if third := nextGroup(q); len(third.requests) != 3 || third.requests[0] != first.requests[0] {
		t.Fatalf("a command that was handed back lost its place: %+v", third.requests)
	}
}

// A plan that is sent again takes a few batches for each step. Those in its line must wait, but nothing else should.
func TestCommandsBehindASlowOneLeaveRoomForOthers(t *testing.T) {
	q, line := newQueue(), record.LineKey.Of("line")
	inLine := func(command rules.Command, id string, rejoined int) *request {
		r := &request{ctx: context.Background(), input: rules.Input{Command: command}, keys: []record.Key{record.ClaimKey.Of(id), line}, rejoined: rejoined}
		q.add(r)
		return r
	}
	slow := inLine(rules.Tick{}, "slow", slowAfterRejoins)
	var behind []*request
	for i := range 2 * maxCommands {
		behind = append(behind, inLine(rules.Tick{}, fmt.Sprint(i), 0))
	}
	outcome := inLine(rules.Reply{}, "live", 0)
	sameID := &request{ctx: context.Background(), keys: []record.Key{record.ClaimKey.Of("7")}}
	other := &request{ctx: context.Background(), keys: []record.Key{record.ClaimKey.Of("other")}}
	q.add(sameID)
	q.add(other)

	g := nextGroup(q)
	if !slices.Equal(g.requests, []*request{slow, outcome, other}) {
		t.Errorf("the batch has %d commands; want the slow one, the outcome and the one that shares nothing", len(g.requests))
	}
	q.finish(g, []*request{slow})
	if !slices.Equal(q.waiting, slices.Concat([]*request{slow}, behind, []*request{sameID})) {
		t.Error("those that wait have lost their order")
	}
}

func nextGroup(q *queue) *group {
	g, _ := q.take()
	return g
}
