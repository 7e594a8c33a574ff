package console

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/internal/core/view"
)

// maxTraces bounds the attempts that a case tells of. They are the last ones, and the timeline has all.
const maxTraces = 10

// A fact keeps Semel's own words apart from those that it quotes, so that no provider can pass for it.
type fact struct{ Says, Quote string }

// Known lists what the record shows.
func (s *story) Known() (facts []fact) {
	if s.Intent.State != intent.Unknown || s.Intent.Contradicted {
		facts = append(facts, fact{Says: s.Standing()})
	}
	if withdrawn := s.Withdrawn(); withdrawn != "" {
		facts = append(facts, fact{Says: withdrawn})
	}
	if canceled := s.Cancellation(); canceled != nil {
		facts = append(facts, *canceled)
	}
	if len(s.Attempts) == 0 && !s.Intent.Pruned {
		facts = append(facts, fact{Says: "Nothing has been sent to the provider."})
	}
	for _, a := range s.Authorized.Approvals {
		outdated := view.IsOfEarlierArgs(s.Explanation, a)
		facts = append(facts, fact{together(fmt.Sprintf("%s approved it for %s at %s.", a.By, a.Role, a.At.UTC().Format(clock)),
			when(a.For == record.ForBudget, "That was leave to go past a budget."),
			when(outdated, "The arguments have been changed since, so that no longer counts."),
			when(!outdated && !s.Intent.State.Final() && record.IsDue(a.Until, time.Now()), "That has since lapsed.")), a.Note})
	}
	for _, a := range s.Recent() {
		facts = append(facts, fact{attemptOutcome(a), a.Detail})
	}
	if e := s.lastFrom(intent.FromLookup); e != nil {
		facts = append(facts, fact{fmt.Sprintf("At %s a lookup %s.", e.At.UTC().Format(clock), cmp.Or(lookupFindings[e.Finding], "could not tell")), e.Detail})
	}
	if e := s.lastFrom(intent.FromWebhook); e != nil {
		facts = append(facts, fact{fmt.Sprintf("At %s the provider's webhook %s.", e.At.UTC().Format(clock), cmp.Or(webhookFindings[e.Finding], "settled nothing")), e.Detail})
	}
	return facts
}

// lastFrom is the latest evidence from a source, or nil.
func (s *story) lastFrom(source intent.Source) *intent.Evidence {
	for _, e := range slices.Backward(s.Evidence) {
		if e.Source == source {
			return &e
		}
	}
	return nil
}

// awaitedWebhook says so if the tool has a webhook that could still settle the intent, or is empty.
func (s *story) awaitedWebhook() []string {
	if s.Tool == nil || s.Tool.Contract.Webhook == nil {
		return nil
	}
	return []string{"Whether the provider's webhook will still tell how it ended. If it does, this settles by itself."}
}

// Unknown lists what the record does not show.
func (s *story) Unknown() (doubts []string) {
	switch s.Intent.State {
	case intent.Held:
		return []string{"Whether the request is right. Semel checks only the form of the arguments."}
	case intent.Pending:
		return append([]string{"How the provider's work will end. It can still take effect."}, s.awaitedWebhook()...)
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
	if s.Imported() {
		doubts = append(doubts, "When the older consumer made its calls, and how many it made.")
	}
	if slices.ContainsFunc(s.Attempts, forgotten) {
		doubts = append(doubts, "Whether it was sent in the time that the database has lost.")
	}
	if s.Tool != nil && s.Tool.Contract.SettlesWithin == 0 {
		doubts = append(doubts, "Whether a request can still take effect late. The provider promises no limit, so finding nothing there is no proof.")
	}
	return append(doubts, s.awaitedWebhook()...)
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

var verdicts = map[string]string{
	"":          "is under way",
	"succeeded": "succeeded",
	"pending":   "was accepted by the provider",
	"transient": "had no effect, and might work later",
	"semantic":  "was refused",
	"fatal":     "had no effect, because of a fault in the set-up",
}

func attemptOutcome(a intent.Attempt) string {
	what := cmp.Or(verdicts[a.Verdict], "got no clear answer")
	if imported(a) {
		what = "stands for whatever an older consumer did before it gave up"
	}
	if forgotten(a) {
		what = "stands for any call that the database lost in a restore"
	}
	if a.ClearedBy != "" {
		what += ", and was later taken to have had no effect"
	}
	return fmt.Sprintf("Attempt %d %s.", a.N, what)
}

var lookupFindings = map[string]string{
	"found":   "found it at the provider",
	"absent":  "found no trace of it",
	"fenced":  "found no trace of it, and made sure that it cannot land",
	"pending": "found the provider still working on it",
	"failed":  "found a failed record at the provider",
}

var webhookFindings = map[string]string{
	"found":   "said that it took effect",
	"pending": "said that it was still being worked on",
	"failed":  "said that it had failed",
}
