package executor

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/rs/zerolog"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/text/plainjson"
)

func TestReceiptsThatWaitAreBounded(t *testing.T) {
	t.Parallel()
	for size, most := range map[int]int{0: maxReceipts, receiptResults: maxReceiptBytes / receiptResults} {
		r, view := newReceipts(nil, zerolog.Nop()), &intent.View{Result: make([]byte, size)}
		for range 2 * maxReceipts {
			r.add("subject", intent.Receipt{Intent: view})
		}
		if waiting := len(r.queue); waiting > most || waiting < most/2 {
			t.Errorf("%d receipts of %d bytes wait, want about %d", waiting, size, most)
		}
	}
}

func TestReceiptOfTheLargestPlanFitsAMessage(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("\x00", intent.MaxSize)
	view := &intent.View{
		Args: json.RawMessage(`{}`), Reason: long, Advice: long, Error: &intent.Failure{Message: long},
		Result: json.RawMessage(`"` + strings.Repeat("x", receiptResults/(2*intent.MaxSteps)-2) + `"`),
	}
	plan := &intent.PlanView{Reason: long}
	for range intent.MaxSteps {
		plan.Steps = append(plan.Steps, intent.StepView{Intent: view, Undo: view})
	}
	data, err := plainjson.Marshal(brief(intent.Receipt{Plan: plan}, receiptResults))
	if err != nil || len(data) > 1<<20 || strings.Contains(string(data), `"args"`) || view.Args == nil {
		t.Errorf("%d bytes, %v", len(data), err)
	}
}
