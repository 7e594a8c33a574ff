package console

import (
	"fmt"
	"slices"
	"strings"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/query"
	"github.com/semelhq/semel/internal/service"
)

// maxTraces bounds the attempts whose times a page lists. They are the last ones, and the timeline has all.
const maxTraces = 10

// A story is an intent's explanation, in a person's words.
type story struct {
	*intent.Explanation
	// Tool is nil if no executor offers it.
	Tool         *service.Declared
	contradicted bool
}

func (c *Console) storyOf(v *visit, id string) (*story, error) {
	explanation, err := c.service.Explain(v.Context(), v.Actor, id)
	if err != nil {
		return nil, err
	}
	s := &story{Explanation: explanation}
	for _, closed := range []bool{false, true} {
		cases, err := c.service.Cases(v.Context(), v.Actor, query.CaseFilter{Kind: intent.CaseContradiction, Subject: id, Closed: closed})
		if err != nil {
			return nil, err
		}
		s.contradicted = s.contradicted || len(cases.Items) > 0
	}
	catalog, err := c.service.Catalog(v.Context(), v.Actor)
	if at := slices.IndexFunc(catalog, func(t service.Declared) bool { return t.Name == explanation.Intent.Tool }); at >= 0 {
		s.Tool = &catalog[at]
	}
	return s, err
}

// Standing says what the intent's state means for its effect.
func (s *story) Standing() string {
	switch view := s.Intent; view.State {
	case intent.Held:
		return "It has not taken effect. It waits for approval."
	case intent.Ready:
		return "It has not taken effect. It waits for its turn."
	case intent.Running:
		return "An attempt is under way."
	case intent.Pending:
		return "The provider has taken it, and is still working. It is never sent again."
	case intent.Unknown:
		return "It may or may not have taken effect."
	case intent.Dead:
		return "It has not taken effect. It waits for an operator to replay or discard it."
	case intent.Duplicate:
		return "It was not run, because another intent stands for the same effect."
	case intent.Succeeded, intent.Failed:
	}
	// A contradiction never changes a final state, so the state alone would mislead.
	switch {
	case s.contradicted:
		return fmt.Sprintf("It stands as %s, but evidence has gone against what Semel had accepted. Count its effects at the provider.", s.Intent.State)
	case s.Intent.State == intent.Failed:
		return "It had no effect, and will have none."
	case s.Intent.Undone:
		return "It took effect, and was undone afterwards."
	}
	return "It took effect."
}

// Known lists what the record shows.
func (s *story) Known() (facts []string) {
	if s.Intent.State != intent.Unknown {
		facts = append(facts, s.Standing())
	}
	if len(s.Attempts) == 0 && !s.Intent.Pruned {
		facts = append(facts, "Nothing has been sent to the provider.")
	}
	for _, a := range s.Authorized.Approvals {
		facts = append(facts, fmt.Sprintf("%s approved it for %s at %s: %s", a.By, a.Role, a.At.UTC().Format(clock), a.Note))
	}
	for _, a := range s.Recent() {
		facts = append(facts, attemptOutcome(a))
	}
	for _, e := range slices.Backward(s.Evidence) {
		if e.Source == intent.FromLookup {
			return append(facts, withDetail(fmt.Sprintf("At %s %s", e.At.UTC().Format(clock), lookupFinding(e.Finding)), e.Detail))
		}
	}
	return facts
}

// Unknown lists what the record does not show.
func (s *story) Unknown() (doubts []string) {
	switch s.Intent.State {
	case intent.Held:
		return []string{"Whether the agent's request is right. Semel checks only the form of the arguments."}
	case intent.Pending:
		return []string{"How the provider's work will end."}
	case intent.Unknown, intent.Running:
	default:
		return nil
	}
	var open []string
	for _, a := range s.Attempts {
		if (a.Verdict == "unknown" || a.Verdict == "") && a.ClearedBy == "" {
			open = append(open, number(a.N))
		}
	}
	doubts = []string{fmt.Sprintf("Whether the provider acted on attempt %s.", cut(200, strings.Join(open, " or ")))}
	if s.Tool != nil && s.Tool.Contract.SettlesWithin == 0 {
		doubts = append(doubts, "Whether a request can still take effect late. The provider promises no limit, so finding nothing there is no proof.")
	}
	return doubts
}

// Recent is the last attempts.
func (s *story) Recent() []intent.Attempt { return s.Attempts[max(0, len(s.Attempts)-maxTraces):] }

// Keys are those under which the attempts went out, the newest first.
func (s *story) Keys() (keys []string) {
	for _, a := range slices.Backward(s.Attempts) {
		if a.Key != "" && !slices.Contains(keys, a.Key) {
			keys = append(keys, a.Key)
		}
	}
	return keys
}

func attemptOutcome(a intent.Attempt) string {
	what := map[string]string{
		"":          "is under way",
		"succeeded": "succeeded",
		"pending":   "was taken by the provider",
		"transient": "had no effect, and might work later",
		"semantic":  "was refused",
		"fatal":     "had no effect, because of a fault in the set-up",
	}[a.Verdict]
	switch {
	case what != "":
	case a.ClearedBy != "":
		what = "got no clear answer, but was later shown to have had no effect"
	default:
		what = "got no clear answer"
	}
	return withDetail(fmt.Sprintf("Attempt %d %s", a.N, what), a.Detail)
}

func lookupFinding(finding string) string {
	switch finding {
	case "found":
		return "a lookup found it at the provider"
	case "absent":
		return "a lookup found no trace of it"
	case "fenced":
		return "a lookup found no trace of it, and made sure that it cannot land"
	case "pending":
		return "a lookup found the provider still working on it"
	case "failed":
		return "a lookup found that it had failed at the provider"
	}
	return "a lookup could not tell"
}

func withDetail(what, detail string) string {
	if detail == "" {
		return what + "."
	}
	return what + " (" + detail + ")."
}
