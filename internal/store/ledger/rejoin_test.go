package ledger

import (
	"testing"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/internal/core/rules"
	"github.com/semelhq/semel/internal/dev/must"
)

// lackingKeys returns a command that has reserved an id, and that has not loaded what it reads.
func (l byHand) lackingKeys(id string, done func(Result)) *request {
	r := l.newRequest(l.t.Context(), rules.Input{Command: rules.Tick{ID: "other"}}, done)
	r.keys = []record.Key{record.ClaimKey.Of(id)}
	return r
}

// runBatch runs one batch, and returns the commands that must join the next.
func (l byHand) runBatch(requests ...*request) []*request {
	b := newBatch(l.Ledger, requests, locksOf(requests))
	must.NoError(l.t, b.run(l.t.Context(), func() {}))
	return b.release()
}

func TestACommandMayWaitBehindOthersForAnyNumberOfBatches(t *testing.T) {
	l := openByHand(t)
	var results []Result
	submission := must.Get(intent.Parse([]byte(`{"id": "a", "tool": "pay"}`)))(t)
	input := rules.Input{Command: rules.Ask(rules.NewAdmit("bot", submission)), Slot: "pay"}
	waiting := l.newRequest(t.Context(), input, func(result Result) { results = append(results, result) })
	for i := range maxRejoins + 1 {
		if again := l.runBatch(l.lackingKeys("a", func(Result) {}), waiting); len(again) != 2 {
			t.Fatalf("batch %d handed back %d commands, and the one that waits got %+v", i, len(again), results)
		}
	}
	for again := []*request{waiting}; len(again) > 0; {
		again = l.runBatch(again...)
	}
	if len(results) != 1 || results[0].Err != nil || results[0].Job == nil {
		t.Errorf("once its turn had come it got %+v; want an attempt", results)
	}
}

func TestACommandWhoseNeedsNeverEndFails(t *testing.T) {
	l := openByHand(t)
	var err error
	r := l.lackingKeys("a", func(result Result) { err = result.Err })
	r.rejoined = maxRejoins
	if again := l.runBatch(r); len(again) != 0 || err == nil {
		t.Fatalf("%d commands were handed back, and the error is %v", len(again), err)
	}
	must.Contain(t, err.Error(), "still lacks what it reads")
}
