package sim

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/semelhq/semel/dedupe"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/internal/core/rules"
)

// maxEvent is the most that a NATS server takes by default.
const maxEvent = 1 << 20

// write stores a step's commit, and returns the constraints that it breaks.
func (s *Store) write(out *rules.Outcome) error {
	c := &out.Commit
	faults := s.checkConstraints(c)
	if !s.Unpacked {
		encoded, errEncode := c.Encode()
		decoded, errDecode := record.DecodeCommit(encoded)
		faults = append(faults, errEncode, errDecode, checkEvents(out.Events))
		c = decoded
	}
	for _, it := range c.Intents.All() {
		if root := intent.Root(it.ID); c.Creates(it.ID) {
			s.families[root] = append(s.families[root], it.ID)
		}
	}
	s.records.Apply(c)
	for _, change := range c.Marks {
		holders := slices.DeleteFunc(s.marks[change.Mark], func(old dedupe.Holder) bool { return old.Intent == change.Intent && old.Since.Equal(change.Since) })
		if !change.Released {
			holders = append(holders, change.Holder)
		}
		s.marks[change.Mark] = holders
	}
	for _, change := range c.Spends {
		spends := slices.DeleteFunc(s.spends[change.Account], func(old record.SpendChange) bool { return old.Intent == change.Intent && old.At.Equal(change.At) })
		if !change.Released {
			spends = append(spends, change)
		}
		s.spends[change.Account] = spends
	}
	return errors.Join(faults...)
}

func checkEvents(events []rules.Event) error {
	for _, event := range events {
		if data, err := json.Marshal(event.Data); err != nil || len(data) > maxEvent {
			return errors.Join(fmt.Errorf("the event %s of %q cannot be published", event.Type, event.Subject), err)
		}
	}
	return nil
}

// checkConstraints repeats the schema's constraints.
func (s *Store) checkConstraints(c *record.Commit) (faults []error) {
	for _, claim := range c.Claims.All() {
		if s.records.Claims.Get(claim.ID) != nil {
			faults = append(faults, fmt.Errorf("%q is claimed twice", claim.ID))
		}
	}
	for _, it := range c.Intents.All() {
		if broken := brokenConstraint(s.Intent(it.ID), it); broken != "" {
			faults = append(faults, fmt.Errorf("%q, as %s in version %d, breaks %s", it.ID, it.State, it.Version, broken))
		}
	}
	for _, p := range c.Plans.All() {
		if before := cmp.Or(s.Plan(p.ID), &record.Plan{}); p.Version != before.Version+1 {
			faults = append(faults, fmt.Errorf("version %d of %q breaks the journal's key", p.Version, p.ID))
		}
	}
	if len(c.Journal) != len(c.Intents.All())+len(c.Plans.All()) {
		faults = append(faults, errors.New("the journal lacks a version, or has one twice"))
	}
	for _, cs := range c.Cases.All() {
		before := s.records.Cases.Get(cs.ID)
		if before != nil && before.Closed != nil {
			faults = append(faults, fmt.Errorf("the %s case of %q is written after it closed", cs.Kind, cs.Subject))
		}
		if before != nil || cs.Topic == "" {
			continue
		}
		if last := s.newestCaseOn(cs.Topic); last != nil && cmp.Or(c.Cases.Get(last.ID), last).Closed == nil {
			faults = append(faults, fmt.Errorf("%q has two open cases", cs.Topic))
		}
	}
	return faults
}

// brokenConstraint names the constraint that a new version of an intent breaks, if any. before is nil for a new intent.
func brokenConstraint(before, it *record.Intent) string {
	switch {
	case before == nil && it.Version != 1, before != nil && it.Version != before.Version+1:
		return "the journal's key"
	case !slices.Contains(intent.States(), it.State):
		return "state_is_known"
	case (it.State == intent.Failed || it.State == intent.Dead) != (it.Code() != ""):
		return "failure_has_a_code"
	case !it.State.Final() && it.State != intent.Dead && len(it.Cases) == 0 && it.CallAt.IsZero() && it.CheckAt.IsZero():
		return "nothing_is_forgotten"
	case before != nil && before.State.Final() && it.State != before.State:
		return "final_stays_final"
	case !wholeMicroseconds(it.CallAt, it.AskAt, it.CheckAt):
		return "the precision of its timers"
	}
	return ""
}

func wholeMicroseconds(times ...time.Time) bool {
	return !slices.ContainsFunc(times, func(at time.Time) bool { return at.Nanosecond()%1000 != 0 })
}
