package ledger_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/catalog"
	"github.com/semelhq/semel/internal/core/rules"
	"github.com/semelhq/semel/internal/dev/teststack"
	"github.com/semelhq/semel/internal/store/ledger"
	"github.com/semelhq/semel/tool"
)

func (b *book) admission(text string) *rules.Admit {
	submission, err := intent.Parse([]byte(text))
	if err != nil {
		b.t.Fatal(err)
	}
	return rules.NewAdmit("bot", submission)
}

// The fourth equal call is a loop, so it rejoins for its run's case. What follows it must not take its id.
func TestRejoinedAdmissionKeepsItsID(t *testing.T) {
	b := open(t)
	call := func(id string, amount int) string {
		return fmt.Sprintf(`{"id": %q, "run": "r", "tool": "none", "args": {"amount": %d}}`, id, amount)
	}
	results := b.admitTexts(t.Context(), call("a", 1), call("b", 1), call("c", 1), call("d", 1), call("d", 2))
	first, second := results[3], results[4]
	if first.Conflict != nil || second.Conflict == nil {
		t.Errorf("the first got %+v, and the second %+v", first, second)
	}
	if b.commits != 2 {
		t.Errorf("%d commits; want 2, of which one is for the command that rejoined", b.commits)
	}
}

// Callers who give up while nothing commits must not pile up, with their payloads and slots.
func TestWithdrawnCommandsLeaveAStalledQueue(t *testing.T) {
	b := open(t)
	ctx, withdraw := context.WithCancel(t.Context())
	var err error
	b.Submit(ctx, rules.Input{Command: rules.Tick{ID: "a"}}, func(result ledger.Result) { err = result.Err })
	withdraw()
	teststack.Eventually(t, "the command to be let go", func() bool {
		b.Submit(t.Context(), rules.Input{Command: rules.Tick{ID: "b"}}, func(ledger.Result) {})
		return errors.Is(err, context.Canceled)
	})
}

// The trigger stands for a statement_timeout that only a small batch can meet.
func TestBatchThatTimesOutShrinks(t *testing.T) {
	b := open(t)
	if err := b.exec(`CREATE FUNCTION {schema}.slow() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
			IF (SELECT count(*) FROM added) > 8 THEN RAISE query_canceled; END IF; RETURN NULL; END $$;
		CREATE TRIGGER slow AFTER INSERT ON {schema}.payloads REFERENCING NEW TABLE AS added EXECUTE FUNCTION {schema}.slow()`); err != nil {
		t.Fatal(err)
	}
	for i, result := range b.admit(t.Context(), numbered(40)...) {
		if result.Err != nil {
			t.Fatalf("command %d: %v", i, result.Err)
		}
	}
}

func TestLargePayloadsDoNotShareOneCommit(t *testing.T) {
	b := open(t)
	var texts []string
	for _, id := range numbered(12) {
		texts = append(texts, fmt.Sprintf(`{"id": %q, "tool": "none", "args": {"text": %q}}`, id, strings.Repeat("x", 500<<10)))
	}
	for i, result := range b.admitTexts(t.Context(), texts...) {
		if result.Err != nil {
			t.Fatalf("command %d: %v", i, result.Err)
		}
	}
	if b.largest > 9 {
		t.Errorf("one commit wrote %d intents of 1 MB each", b.largest)
	}
}

func TestPanickingTwinKeyFailsAlone(t *testing.T) {
	b := open(t)
	broken := tool.New("broken", nil)
	broken.Policy.Twins.Key = func(intent.Call) (json.RawMessage, error) { panic("a mistake") }
	b.catalog.Store(catalog.New(catalog.Spec{Namespace: b.schema, Tools: map[string]*tool.Tool{"broken": broken}}))
	results := b.admitTexts(t.Context(), `{"id": "a", "tool": "broken", "args": {}}`, `{"id": "b", "tool": "none", "args": {}}`)
	if results[0].Err == nil || results[1].Err != nil {
		t.Errorf("got %v and %v; want only the first to fail", results[0].Err, results[1].Err)
	}
}
