package intent

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
)

// A Plan is steps that run in order, each as an intent of its own.
type Plan struct {
	ID        string    `json:"id"`
	Run       string    `json:"run,omitempty"`
	Reason    string    `json:"reason,omitempty"`
	OnFailure OnFailure `json:"on_failure,omitempty"`
	Steps     []Step    `json:"steps"`
}

// OnFailure says what a plan does when a step fails.
type OnFailure string

// The ways to meet a failed step.
const (
	// Complete, the default, lets finished steps stand and waits for a corrected step.
	Complete OnFailure = "complete"
	// Undo undoes the finished steps, last first.
	Undo OnFailure = "undo"
)

// A Step is one call in a plan.
type Step struct {
	Name string          `json:"name"`
	Tool string          `json:"tool"`
	Args json.RawMessage `json:"args,omitempty"`
	// From sets arguments from earlier results: {"refund_id": "refund.id"}.
	From map[string]string `json:"from,omitempty"`
}

// Source splits a value of [Step.From] into the index of the step that it
// names and the path in that step's result. A step's name may hold dots, so the
// longest name wins. The index is -1 if it names no step.
func (p *Plan) Source(from string) (step int, path []string) {
	step = -1
	for i, s := range p.Steps {
		if (from == s.Name || strings.HasPrefix(from, s.Name+".")) && (step < 0 || len(s.Name) > len(p.Steps[step].Name)) {
			step = i
		}
	}
	if step >= 0 && from != p.Steps[step].Name {
		path = strings.Split(from[len(p.Steps[step].Name)+1:], ".")
	}
	return step, path
}

func (f *fields) plan() *Plan {
	f.only("a plan", "id", "run", "reason", "on_failure", "steps")
	plan := &Plan{ID: f.id(), Run: f.name("run", false), Reason: f.text("reason"), OnFailure: Complete}
	if f.has("on_failure") {
		plan.OnFailure = OnFailure(f.text("on_failure"))
	}
	if plan.OnFailure != Complete && plan.OnFailure != Undo {
		f.fail(`"on_failure" is %.80q; use "complete" or "undo"`, plan.OnFailure)
	}
	switch steps, ok := f.values["steps"].value.([]any); {
	case !ok:
		f.fail(`"steps" must be an array of steps`)
	case len(steps) == 0:
		f.fail(`"steps" is empty; a plan needs at least one step`)
	case len(steps) > MaxSteps:
		f.fail(`"steps" has %d steps, more than %d; split the plan`, len(steps), MaxSteps)
	default:
		f.steps(plan)
		f.checkSources(plan)
	}
	return plan
}

func (f *fields) steps(plan *Plan) {
	s := scanner{data: f.values["steps"].raw}
	err := s.list('[', ']', func() error {
		if s.peek() != '{' {
			return errors.New(`it must be an object, with "name" and "tool"`)
		}
		member, err := s.fields()
		if err != nil {
			return err
		}
		step := member.step()
		if slices.ContainsFunc(plan.Steps, func(other Step) bool { return other.Name == step.Name }) {
			member.fail("the name %q is repeated; give each step its own", step.Name)
		}
		if member.err == nil {
			plan.Steps = append(plan.Steps, step)
		}
		return member.err
	})
	if err != nil {
		f.fail("step %d: %w", len(plan.Steps)+1, err)
	}
}

func (f *fields) step() Step {
	f.only("a step", "name", "tool", "args", "from")
	step := Step{Name: f.name("name", true), Tool: f.name("tool", true), Args: f.args()}
	if strings.Contains(step.Name, separator) || step.Name == undoName {
		f.fail(`the name %q is reserved; a step's name holds no "~" and is not "undo"`, step.Name)
	}
	from, ok := f.values["from"].value.(map[string]any)
	if !ok && f.has("from") {
		f.fail(`"from" must be an object, such as {"refund_id": "refund.id"}`)
	}
	for _, arg := range slices.Sorted(maps.Keys(from)) {
		if step.From == nil {
			step.From = map[string]string{}
		}
		step.From[arg], ok = from[arg].(string)
		if !ok {
			f.fail(`"from" of %.80q must be a string, such as "refund.id"`, arg)
		}
	}
	return step
}

func (f *fields) checkSources(plan *Plan) {
	for i, step := range plan.Steps {
		for _, arg := range slices.Sorted(maps.Keys(step.From)) {
			switch source, _ := plan.Source(step.From[arg]); {
			case source < 0:
				f.fail(`step %q: "from" has %.80q, which names no step; begin it with an earlier step's name`, step.Name, step.From[arg])
			case source >= i:
				f.fail(`step %q: "from" names the step %q, which has not run by then; name an earlier step`, step.Name, plan.Steps[source].Name)
			}
		}
	}
}

// A Resume replaces a plan's failed step with a corrected one.
type Resume struct {
	// Replaces is the id of the failed intent, so that a stale request changes nothing.
	Replaces string          `json:"replaces"`
	Args     json.RawMessage `json:"args,omitempty"`
	// Tool is the failed step's, if empty.
	Tool string `json:"tool,omitempty"`
	Note string `json:"note,omitempty"`
}

// ParseResume reads a [Resume] as strictly as [Parse] reads an intent. Args is
// nil if none were given.
func ParseResume(data []byte) (Resume, error) {
	f, err := parseObject(data)
	if err != nil {
		return Resume{}, err
	}
	f.only("a resume", "replaces", "args", "tool", "note")
	resume := Resume{Replaces: f.text("replaces"), Tool: f.name("tool", false), Note: f.text("note")}
	if err := CheckID(resume.Replaces); err != nil {
		f.fail(`"replaces" %w; give the id of the failed step's intent`, err)
	}
	if f.has("args") {
		resume.Args = f.args()
	}
	return resume, f.err
}
