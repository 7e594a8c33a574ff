package ledger

import (
	"context"
	"testing"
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
	first := q.take()
	queued(q, distinct(100, minOverlap-1)...)
	if q.allowOverlap(first); q.take() != nil {
		t.Fatal("a few commands began a second batch")
	}
	queued(q, 2)
	second := q.take()
	if second == nil || len(second.requests) != minOverlap {
		t.Fatalf("the second batch is %+v", second)
	}
	q.finish(first, nil)
	if queued(q, distinct(200, minOverlap)...); q.take() != nil {
		t.Fatal("a batch began while another could still hand commands back")
	}
}

func TestCommandsThatShareALockKeepTheirOrder(t *testing.T) {
	q := newQueue()
	queued(q, 1)
	first := q.take()
	q.allowOverlap(first)
	queued(q, distinct(100, minOverlap)...)
	queued(q, 1, 2)
	second := q.take()
	if len(second.requests) != minOverlap {
		t.Fatalf("the second batch has %d commands; it must end before the one whose lock is in flight", len(second.requests))
	}
	q.finish(second, nil)
	q.finish(first, first.requests)
	if third := q.take(); len(third.requests) != 3 || third.requests[0] != first.requests[0] {
		t.Fatalf("a command that was handed back lost its place: %+v", third.requests)
	}
}
