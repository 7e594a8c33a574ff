package rules

import (
	"math/bits"
	"slices"

	"github.com/semelhq/semel/dedupe"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/record"
)

// prefetchBorrowedSteps is for a plan that is sent again, whose steps end as duplicates as soon as they start. Step by
// step it would take two batches for each, and every batch would read all that the earlier ones had.
//
// So after 1, 2, 4 or 8 borrowed steps in a row, and so on, it asks for what as many more will read. It only guesses, and changes nothing.
func (t *tx) prefetchBorrowedSteps(progress record.Progress, next int) {
	borrowed := 0
	for borrowed < next && progress.Latest[next-1-borrowed].State == intent.Duplicate {
		borrowed++
	}
	if bits.OnesCount(uint(borrowed)) != 1 {
		return
	}
	p, lender := progress.Plan, intent.Root(progress.Latest[next-1].SameAs)
	var keys []record.Key
	var marks []dedupe.Mark
	for _, step := range p.Spec.Steps[next:min(next+borrowed, len(p.Spec.Steps))] {
		if len(step.From) > 0 { // Its arguments are not known yet, but are likely those of the lender's step.
			namesake := t.snap.Intents.Get(intent.StepID(lender, step.Name, 1))
			if namesake == nil {
				continue
			}
			step.Args = namesake.Args.Raw()
		}
		v := t.evaluateVetting(newStepDraft(p.Agent, p.Spec, step, 1)) // A guess must not become the step's own vetting.
		keys, marks = append(keys, v.keys...), append(marks, v.searchMarks...)
	}
	t.need(keys...)
	var twins []dedupe.Holder
	for _, mark := range marks {
		if holders := t.snap.Holders(mark); len(holders) > 0 {
			twins = append(twins, slices.MinFunc(holders, record.NewestFirst))
		}
	}
	t.needIntents(twins)
}

// needTwinsOfSteps loads all that a plan has borrowed at once, rather than one twin in each batch.
func (t *tx) needTwinsOfSteps(p *record.Plan) {
	var keys []record.Key
	for _, step := range p.Spec.Steps {
		it := t.snap.Intents.Get(intent.StepID(p.ID, step.Name, 1))
		if it == nil {
			break
		}
		if it.SameAs != "" {
			keys = append(keys, intentKey(it.SameAs))
		}
	}
	t.need(keys...)
}
