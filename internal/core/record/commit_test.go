package record

import (
	"fmt"
	"reflect"
	"testing"

	"github.com/semelhq/semel/dedupe"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/outbox"
)

func filled[T any]() *T {
	value := new(T)
	fill(reflect.ValueOf(value).Elem(), new(int))
	return value
}

// fullCommit has one of everything, with every field set.
func fullCommit(t *testing.T) *Commit {
	it := filled[Intent]()
	it.Args = intent.NewArgs([]byte(`{ "n": 12345678901234567890, "s": "<\u0000>" }`))
	it.Result = []byte(`{ "spaced" : "<&>" }`)
	it.Raw = []byte("\xff")
	p := &Plan{ID: "p", Raw: []byte(`{"id": "p", "steps": [{"name": "a", "tool": "pay"}]}`), PlanFacts: *filled[PlanFacts]()}
	must.NoError(t, p.ParseSpec())
	registration := filled[Registration]()
	registration.Input = []byte(`{}`)

	c := &Commit{
		Journal: []Entry{*filled[Entry]()}, Marks: []MarkChange{*filled[MarkChange]()}, Messages: []outbox.Message{*filled[outbox.Message]()},
		Pruned: []dedupe.Claim{*filled[dedupe.Claim]()}, PrunedCases: []string{"case-1"},
		Spends: []SpendChange{*filled[SpendChange]()}, Rewritten: []string{"a"},
	}
	c.Claims.Put(filled[Claim]())
	c.Intents.Put(it)
	c.Plans.Put(p)
	c.Cases.Put(filled[Case]())
	c.Tools.Put(registration)
	c.Flows.Put(filled[Flow]())
	c.Agents.Put(filled[Agent]())
	c.EarlyEvents.Put(filled[EarlyEvent]())
	c.Acts.Put(filled[Act]())
	for _, part := range []reflect.Value{reflect.ValueOf(*c), reflect.ValueOf(c.Records)} {
		for field, value := range part.Fields() {
			if value.IsZero() {
				t.Fatalf("this commit has no %s; add one", field.Name)
			}
		}
	}
	return c
}

func TestACommitComesBackWholeFromItsEncoding(t *testing.T) {
	t.Parallel()
	want := fullCommit(t)
	must.DeepEqual(t, must.Get(DecodeCommit(must.Get(want.Encode())(t)))(t), want)
}

func TestMergingLosesNoPartOfACommit(t *testing.T) {
	t.Parallel()
	got, want := &Commit{}, fullCommit(t)
	got.Merge(want)
	must.DeepEqual(t, got, want)
}

func TestAMergedCommitHasTheLatestVersionOfEachRecord(t *testing.T) {
	t.Parallel()
	const intents = 3 * indexFrom
	var sum Commit
	for version := 1; version <= 2; version++ {
		for i := range intents {
			var step Commit
			step.Intents.Put(&Intent{ID: fmt.Sprint(i), Version: version})
			step.Journal = []Entry{{ID: fmt.Sprint(i), Version: version}}
			sum.Merge(&step)
		}
	}
	must.Equal(t, "journal entries", len(sum.Journal), 2*intents)
	sum.Apply(&Commit{Pruned: []dedupe.Claim{{ID: "0"}}})
	must.Equal(t, "intents", len(sum.Intents.All()), intents-1)
	for i, it := range sum.Intents.All() {
		if it.ID != fmt.Sprint(i+1) || it.Version != 2 || sum.Intents.Get(it.ID) != it {
			t.Errorf("place %d has version %d of %q", i, it.Version, it.ID)
		}
	}
}
