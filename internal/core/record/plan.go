package record

import (
	"encoding/json"
	"errors"
	"time"

	"github.com/semelhq/semel/compensate"
	"github.com/semelhq/semel/intent"
)

// A Plan is the record of a plan. How far it has come is read from its steps' intents.
type Plan struct {
	ID, Agent        string
	State            intent.PlanState
	Version          int
	Created, Updated time.Time
	// Raw is the message as submitted, and Spec is what it says.
	Raw       []byte
	Spec      *intent.Plan `json:"-"`
	PlanFacts `json:"-"`
}

// PlanFacts is the part of a plan that is stored in one column.
type PlanFacts struct {
	UndoRequested bool `json:"undo_requested,omitempty"`
	// UndoByAgent says that only its own agent has asked for it to be undone.
	UndoByAgent bool `json:"undo_by_agent,omitempty"`
	GivenUp     bool `json:"given_up,omitempty"`
	// Doubted says that the database may have forgotten how far the plan had come, so each later step and undo begins in doubt.
	Doubted bool            `json:"doubted,omitempty"`
	Resumes int             `json:"resumes,omitempty"`
	Error   *intent.Failure `json:"error,omitempty"`
	Cases   []Case          `json:"cases,omitempty"`
	Trace   string          `json:"trace,omitempty"`
	Erased  *Erased         `json:"erased,omitempty"`

	unknown *unknownKeys
}

// Pack gives the stored form.
func (f *PlanFacts) Pack() ([]byte, error) { return encodeWith(f, f.unknown) }

// Unpack reads the stored form.
func (f *PlanFacts) Unpack(data []byte) (err error) {
	f.unknown, err = decodeKeeping(data, f)
	return err
}

// ParseSpec sets Spec from Raw.
func (p *Plan) ParseSpec() error {
	submission, err := intent.Parse(p.Raw)
	if submission.Plan == nil {
		return errors.Join(errors.New("its payload is not a plan"), err)
	}
	p.Spec = submission.Plan
	return nil
}

// Progress is how far a plan has come.
type Progress struct {
	Plan *Plan
	// Facts is what package compensate needs to choose the next move.
	Facts compensate.Plan
	// Latest has the latest try of each step, or nil for a step that has not begun.
	Latest []*Intent
	// Outcomes has the intent that stands for each of those: itself, or its twin if it is a duplicate.
	Outcomes []*Intent
	// Tries counts each step's intents. A resume adds one.
	Tries []int
}

// ReadProgress reads a plan's intents through find, which returns nil for one that does not exist.
func ReadProgress(p *Plan, find func(id string) *Intent) Progress {
	n := len(p.Spec.Steps)
	progress := Progress{
		Plan:   p,
		Facts:  compensate.Plan{State: p.State, OnFailure: p.Spec.OnFailure, Steps: make([]compensate.Step, n), UndoRequested: p.UndoRequested, GivenUp: p.GivenUp},
		Latest: make([]*Intent, n), Outcomes: make([]*Intent, n), Tries: make([]int, n),
	}
	for i, step := range p.Spec.Steps {
		it, tries := latestTry(p.ID, step.Name, find)
		if it == nil {
			break
		}
		outcome := it
		facts := compensate.Step{Outcome: compensate.OutcomeOf(it.State), Harmless: it.OnlyRead(),
			Canceled: it.Canceled, Undo: undoOutcome(it, find), Acknowledged: it.Undo == UndoAcknowledged}
		if it.State == intent.Duplicate {
			outcome = find(it.SameAs)
			facts = borrowedStep(it, outcome)
		}
		progress.Facts.Steps[i] = facts
		progress.Latest[i], progress.Outcomes[i], progress.Tries[i] = it, outcome, tries
	}
	return progress
}

// borrowedStep gives the facts of a step that is a duplicate. Pruning never takes a twin before its duplicates.
func borrowedStep(duplicate, twin *Intent) compensate.Step {
	facts := compensate.Step{Borrowed: true, Outcome: compensate.Succeeded}
	switch {
	case twin == nil:
	case twin.State != intent.Succeeded:
		facts.Outcome = compensate.OutcomeOf(twin.State)
	case duplicate.AwaitedUpdate > 0: // Whether the twin's success serves it is decided when it hears of that.
		facts.Outcome = compensate.Unsettled
	case !duplicate.IsServed():
		facts.Outcome = compensate.Failed
	default:
		facts.TwinStands = twin.Undo != UndoDone
		facts.Acknowledged = twin.Undo == UndoAcknowledged
	}
	return facts
}

// IsServed reports whether a duplicate gets what it asks for if its twin has succeeded.
func (it *Intent) IsServed() bool {
	return len(it.Differs) == 0 && !it.TwinWithdrawn && !it.TwinOverwritten
}

func latestTry(plan, step string, find func(string) *Intent) (latest *Intent, tries int) {
	for {
		next := find(intent.StepID(plan, step, tries+1))
		if next == nil {
			return latest, tries
		}
		latest = next
		tries++
	}
}

func undoOutcome(it *Intent, find func(string) *Intent) compensate.Outcome {
	switch it.Undo {
	case "":
		return compensate.NotBegun
	case UndoWanted, UndoAsked:
		return compensate.Unsettled
	default:
		if undo := find(intent.UndoID(it.ID)); undo != nil {
			return compensate.OutcomeOf(undo.State)
		}
		return compensate.NotBegun
	}
}

// ContradictedTry names a try of step i that was taken to have failed and may have happened. It is empty if there is none.
func (progress Progress) ContradictedTry(i int, find func(string) *Intent) string {
	for try := 1; try <= progress.Tries[i]; try++ {
		id := intent.StepID(progress.Plan.ID, progress.Plan.Spec.Steps[i].Name, try)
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

// ResultsBefore has what each step before i may pass on, and says whether a secret
// was taken out of any. It leaves out a truncated result, and another agent's.
func (progress Progress) ResultsBefore(i int) (results []json.RawMessage, scrubbed bool) {
	results = make([]json.RawMessage, i)
	for j, it := range progress.Outcomes[:i] {
		if it != nil && it.Agent == progress.Plan.Agent && !it.Truncated {
			results[j] = it.Result
			scrubbed = scrubbed || it.Scrubbed
		}
	}
	return results, scrubbed
}
