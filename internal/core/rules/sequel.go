package rules

import (
	"encoding/json"
	"slices"

	"github.com/semelhq/semel/compensate"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/catalog"
)

// A sequel is what a job knows of the step after its own. It only foretells
// what that step will read, which saves the reply a second batch; the step
// itself is worked out afresh, under the lock.
type sequel struct {
	plan *Plan
	// results are those of the steps before the job's.
	results []json.RawMessage
}

// foresee tells a step's job of the step that follows, if one does.
func (t *tx) foresee(it *Intent, job *Job) {
	p := t.planOf(it.ID)
	if job.plan = p; p == nil || it.isUndo() {
		return
	}
	pr := readProgress(p, t.intent)
	if i := slices.Index(pr.steps, it); i >= 0 && i+1 < len(pr.steps) {
		results, _ := pr.results(p, i)
		job.NextTool, job.sequel = p.Spec.Steps[i+1].Tool, &sequel{p, results}
	}
}

// keys is what the next step will read, if the job has this result.
func (s *sequel) keys(cfg *catalog.Catalog, result json.RawMessage) []Key {
	spec := s.plan.Spec
	step := spec.Steps[len(s.results)+1]
	args, err := compensate.Args(spec, step, append(slices.Clip(s.results), result))
	if err != nil {
		return nil
	}
	return vetKeys(cfg, newIntent(s.plan.Agent, &intent.Intent{ID: intent.StepID(spec.ID, step.Name, 1), Tool: step.Tool, Args: args, Run: spec.Run}, nil))
}

// Last reports whether the job's success would leave nothing to begin.
func (j *Job) Last() bool { return j.sequel == nil && !j.record.isUndo() }
