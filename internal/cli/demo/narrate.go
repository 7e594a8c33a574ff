package demo

import (
	"fmt"
	"slices"
	"strings"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/dev/faulty"
	"github.com/semelhq/semel/internal/text/terminal"
)

const width = 100

func (s *stage) print(format string, args ...any) {
	_, _ = fmt.Fprintf(s.out, format+"\n", args...) // a closed pipe need not stop the story
}

// say prints one party's line, wrapped under itself.
func (s *stage) say(who, format string, args ...any) {
	line := fmt.Sprintf("   %-9s", who)
	indent := len(line)
	for word := range strings.FieldsSeq(fmt.Sprintf(format, args...)) {
		if len(line) > indent && len(line)+1+len(word) > width {
			s.print("%s", line)
			line = strings.Repeat(" ", indent+2)
		}
		line += " " + word
	}
	s.print("%s", line)
}

func (s *stage) show(v *intent.View) {
	if v == nil {
		return
	}
	text := fmt.Sprintf("%s is %s", v.ID, v.State)
	if v.SameAs != "" {
		text += " (the same as " + v.SameAs + ")"
	}
	if v.Case != nil {
		text += ", and waits for " + v.Case.Role
	}
	s.say("semel", "%s; next: %s", text, v.Next)
}

func (s *stage) showPlan(v *intent.PlanView) {
	var steps []string
	for _, step := range v.Steps {
		if step.Intent == nil {
			continue
		}
		text := step.Name + " " + string(step.Intent.State)
		if step.Intent.Error != nil {
			text += " (" + step.Intent.Error.Message + ")"
		}
		steps = append(steps, text)
	}
	s.say("semel", "%s is %s: %s", v.ID, v.State, strings.Join(steps, ", "))
}

// showAttempts tells an intent's attempts and evidence in the order in which they came.
func (s *stage) showAttempts(e *intent.Explanation) {
	for _, a := range e.Attempts {
		s.say("semel", "attempt %d, warrant %s: %s", a.N, a.Warrant, a.Verdict)
		for _, evidence := range e.Evidence {
			if evidence.Source == intent.FromLookup && evidence.Attempt == a.N {
				s.say("semel", "lookup: %s", strings.TrimSuffix(evidence.Finding+"; "+evidence.Detail, "; "))
			}
		}
	}
}

func (s *stage) effects(order string) []faulty.Effect {
	return slices.DeleteFunc(s.provider.Ledger(), func(e faulty.Effect) bool { return e.Order != order })
}

// records prints what the provider has on its books, and fails unless that is what the story needs.
func (s *stage) records(order string, want int) error {
	var ids []string
	var paid int64
	for _, effect := range s.effects(order) {
		ids, paid = append(ids, effect.ID), paid+effect.Amount
	}
	text := fmt.Sprintf("%s: %s, %s (%s)", order, terminal.Count(len(s.provider.Requests(order)), "request"), terminal.Count(len(ids), "effect"), strings.Join(ids, ", "))
	if paid > 0 {
		text += fmt.Sprintf(", %d paid", paid)
	}
	s.say("provider", "%s", text)
	if len(ids) != want {
		return fmt.Errorf("the provider has %s for %s, and should have %d", terminal.Count(len(ids), "effect"), order, want)
	}
	return nil
}
