package rules

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/compensate"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/tool"
)

// progress is how far a plan has come, step by step.
type progress struct {
	facts compensate.Plan
	// steps holds each step's latest intent, and outcomes the intent that stands for it: itself or its twin.
	steps, outcomes []*Intent
	tries           []int
}

// readProgress reads a plan's intents through find, which returns nil for one that does not exist.
func readProgress(p *Plan, find func(id string) *Intent) progress {
	n := len(p.Spec.Steps)
	pr := progress{
		facts: compensate.Plan{State: p.State, OnFailure: p.Spec.OnFailure, Steps: make([]compensate.Step, n), UndoRequested: p.UndoRequested, GivenUp: p.GivenUp},
		steps: make([]*Intent, n), outcomes: make([]*Intent, n), tries: make([]int, n),
	}
	for i, step := range p.Spec.Steps {
		for it := find(intent.StepID(p.ID, step.Name, 1)); it != nil; it = find(intent.StepID(p.ID, step.Name, pr.tries[i]+1)) {
			pr.steps[i], pr.outcomes[i] = it, it
			pr.tries[i]++
		}
		it := pr.steps[i]
		if it == nil {
			break
		}
		facts := compensate.Step{Outcome: compensate.Succeeded, Borrowed: it.State == intent.Duplicate, Harmless: it.onlyRead(),
			Canceled: it.Canceled, Undo: undoOutcome(it, find), Acknowledged: it.Undo == undoAcknowledged}
		if facts.Borrowed {
			pr.outcomes[i] = find(it.SameAs)
		}
		if pr.outcomes[i] != nil { // pruning never takes a twin before its duplicates
			facts.Outcome = compensate.OutcomeOf(pr.outcomes[i].State)
		}
		pr.facts.Steps[i] = facts
	}
	return pr
}

func (it *Intent) onlyRead() bool {
	return !slices.ContainsFunc(it.Attempts, func(a classifier.Attempt) bool { return a.Effect != classifier.Read })
}

func undoOutcome(it *Intent, find func(string) *Intent) compensate.Outcome {
	switch it.Undo {
	case "":
		return compensate.NotBegun
	case undoWanted, undoAsked:
		return compensate.Unsettled
	default:
		if undo := find(intent.UndoID(it.ID)); undo != nil {
			return compensate.OutcomeOf(undo.State)
		}
		return compensate.NotBegun
	}
}

// contradicted names a try of step i that was taken to have failed and may have happened, or is empty.
func (pr progress) contradicted(p *Plan, i int, find func(string) *Intent) string {
	for try := 1; try <= pr.tries[i]; try++ {
		id := intent.StepID(p.ID, p.Spec.Steps[i].Name, try)
		outcome := find(id)
		if outcome.SameAs != "" {
			outcome = find(outcome.SameAs)
		}
		if outcome != nil && outcome.State == intent.Failed && outcome.Contradicted {
			return id
		}
	}
	return ""
}

// results holds what each step before i may pass on. Another agent's result is not among them.
func (pr progress) results(p *Plan, i int) (results []json.RawMessage, scrubbed bool) {
	results = make([]json.RawMessage, i)
	for j, it := range pr.outcomes[:i] {
		if it != nil && it.Agent == p.Agent && !it.Truncated {
			results[j], scrubbed = it.Result, scrubbed || it.Scrubbed
		}
	}
	return results, scrubbed
}

// args builds the arguments of step i.
func (pr progress) args(p *Plan, i int, step intent.Step) (json.RawMessage, error) {
	if len(step.From) == 0 {
		return step.Args, nil
	}
	results, scrubbed := pr.results(p, i)
	args, err := compensate.Args(p.Spec, step, results)
	if err != nil {
		return nil, err
	}
	return args, checkDerived(args, step.Args, scrubbed)
}

// checkDerived holds arguments that were built from a result to the bounds of
// those that an agent sends. own is what they were built on.
func checkDerived(args, own json.RawMessage, scrubbed bool) error {
	redacted := []byte(tool.Redacted)
	if scrubbed && bytes.Count(args, redacted) > bytes.Count(own, redacted) {
		return errors.New("a value that they take from a result held a secret, and was scrubbed")
	}
	if len(args) > intent.MaxSize {
		return fmt.Errorf("they are %w", intent.ErrTooLarge)
	}
	value, err := intent.Decode(args)
	if _, isObject := value.(map[string]any); err == nil && !isObject {
		return errors.New("they are not an object")
	}
	return err
}

// standing says in a sentence which effects are in place.
func (pr progress) standing(p *Plan) string {
	var names []string
	for i, step := range pr.facts.Steps {
		if step.Stands() {
			names = append(names, p.Spec.Steps[i].Name)
		}
	}
	if len(names) == 0 {
		return "No step's effect stands."
	}
	return "These steps stand: " + clip(strings.Join(names, ", "), 1000) + "."
}
