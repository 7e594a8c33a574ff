package sim

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/semelhq/semel/dedupe"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/rules"
)

// maxEvent is the most that a NATS server takes by default.
const maxEvent = 1 << 20

// commit writes changes, and returns the constraints that they break.
func (s *Store) commit(c *rules.Changes) error {
	var faults []error
	for _, claim := range c.Claims {
		if _, taken := s.claims[claim.ID]; taken {
			faults = append(faults, fmt.Errorf("%q is claimed twice", claim.ID))
		}
		s.claims[claim.ID] = claim
	}
	for _, it := range c.Intents {
		faults = append(faults, checkIntent(s.intents[it.ID], it), s.putIntent(it))
	}
	for _, p := range c.Plans {
		faults = append(faults, s.putPlan(*p))
	}
	if len(c.Journal) != len(c.Intents)+len(c.Plans) {
		faults = append(faults, errors.New("the journal lacks a version, or has one twice"))
	}
	for _, cs := range c.Cases {
		faults = append(faults, s.putCase(cs))
	}
	for _, r := range c.Tools {
		row, err := stored(s, *r)
		row.OfferedAt = r.OfferedAt
		s.tools[r.Name], faults = &row, append(faults, err)
	}
	for _, f := range c.Flows {
		row, err := stored(s, *f)
		row.Tool = f.Tool
		s.flows[f.Tool], faults = &row, append(faults, err)
	}
	s.prune(c)
	for _, h := range slices.Concat(c.Release, c.Hold) {
		s.marks[h.Mark] = slices.DeleteFunc(s.marks[h.Mark], func(old dedupe.Holder) bool { return old.Intent == h.Intent && old.Since.Equal(h.Since) })
	}
	for _, h := range c.Hold {
		s.marks[h.Mark] = append(s.marks[h.Mark], h)
	}
	for _, event := range c.Events {
		if s.Unpacked {
			break
		}
		if data, err := json.Marshal(event.Data); err != nil || len(data) > maxEvent {
			faults = append(faults, errors.Join(fmt.Errorf("the event %s of %q cannot be published", event.Type, event.Subject), err))
		}
	}
	return errors.Join(faults...)
}

func (s *Store) prune(c *rules.Changes) {
	for _, end := range c.Pruned {
		claim := s.claims[end.ID]
		claim.FinalState = end.FinalState
		s.claims[end.ID] = claim
		delete(s.intents, end.ID)
		delete(s.plans, end.ID)
		s.ids = slices.DeleteFunc(s.ids, func(id string) bool { return id == end.ID })
		delete(s.families, end.ID)
		s.cases = slices.DeleteFunc(s.cases, func(cs *rules.Case) bool { return cs.Topic == "" && cs.Subject == end.ID })
	}
	for _, id := range c.PrunedCases {
		s.cases = slices.DeleteFunc(s.cases, func(cs *rules.Case) bool { return cs.ID == id })
	}
}

// checkIntent repeats the schema's constraints, under their names.
func checkIntent(before, it *rules.Intent) error {
	var broken string
	switch {
	case before == nil && it.Version != 1, before != nil && it.Version != before.Version+1:
		broken = "the journal's key"
	case !slices.Contains(intent.States(), it.State):
		broken = "state_is_known"
	case (it.State == intent.Failed || it.State == intent.Dead) != (it.Code() != ""):
		broken = "failure_has_a_code"
	case !it.State.Final() && it.State != intent.Dead && len(it.Cases) == 0 && it.CallAt.IsZero() && it.CheckAt.IsZero():
		broken = "nothing_is_forgotten"
	case before != nil && before.State.Final() && it.State != before.State:
		broken = "final_stays_final"
	default:
		return nil
	}
	return fmt.Errorf("%q, as %s in version %d, breaks %s", it.ID, it.State, it.Version, broken)
}

func (s *Store) putIntent(it *rules.Intent) error {
	before := s.intents[it.ID]
	if root := intent.Root(it.ID); before == nil {
		s.ids, s.families[root] = append(s.ids, it.ID), append(s.families[root], it.ID)
	}
	if s.Unpacked {
		s.intents[it.ID] = it
		return nil
	}
	row := *it
	if before != nil {
		row.Payload = before.Payload
	}
	row.CallAt, row.AskAt, row.CheckAt = row.CallAt.Truncate(time.Microsecond), row.AskAt.Truncate(time.Microsecond), row.CheckAt.Truncate(time.Microsecond)
	packed, err := row.Pack()
	row.Facts = rules.Facts{}
	s.intents[row.ID] = &row
	return errors.Join(err, row.Unpack(packed))
}

func (s *Store) putPlan(row rules.Plan) error {
	if before := s.plans[row.ID]; before == nil && row.Version != 1 || before != nil && row.Version != before.Version+1 {
		return fmt.Errorf("version %d of %q breaks the journal's key", row.Version, row.ID)
	}
	if s.Unpacked {
		s.plans[row.ID] = &row
		return nil
	}
	parsed, errSpec := intent.Parse(row.Raw)
	facts, errFacts := stored(s, row.PlanFacts)
	row.Spec, row.PlanFacts = parsed.Plan, facts
	s.plans[row.ID] = &row
	return errors.Join(errSpec, errFacts)
}

func (s *Store) putCase(c *rules.Case) error {
	row, err := stored(s, c)
	i := slices.IndexFunc(s.cases, func(old *rules.Case) bool { return old.ID == c.ID })
	switch {
	case i >= 0 && s.cases[i].Closed != nil:
		return fmt.Errorf("the %s case of %q is written after it closed", c.Kind, c.Subject)
	case i >= 0:
		s.cases[i] = row
	case c.Topic != "" && slices.ContainsFunc(s.cases, func(old *rules.Case) bool { return old.Topic == c.Topic && old.Closed == nil }):
		return fmt.Errorf("%q has two open cases", c.Topic)
	default:
		s.cases = append(s.cases, row)
	}
	return err
}
