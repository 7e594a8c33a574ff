package sim

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/semelhq/semel/dedupe"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/rules"
)

const (
	// maxRounds is how many batches a command may join before it counts as never finishing.
	maxRounds = 32
	// maxEvent is the most that a NATS server takes by default.
	maxEvent = 1 << 20
)

// Do steps commands as one batch, on one snapshot and one clock. One that needs
// more keys joins the next batch with them. committed hears of each command's
// changes. An error is a fault of the rules; a refusal is in its outcome.
func (s *Store) Do(cfg *rules.Config, now time.Time, seed func() uint64, committed func(*rules.Changes), cmds ...rules.Command) ([]rules.Outcome, error) {
	outcomes, keys, waiting := make([]rules.Outcome, len(cmds)), make([][]rules.Key, len(cmds)), make([]int, len(cmds))
	for i, cmd := range cmds {
		keys[i], waiting[i] = cmd.Keys(cfg), i
	}
	for round := 0; len(waiting) > 0; round++ {
		if round == maxRounds {
			return outcomes, fmt.Errorf("%T still needs keys after %d batches", cmds[waiting[0]], round)
		}
		var locked []rules.Key
		for _, i := range waiting {
			locked = append(locked, keys[i]...)
		}
		batch, snap := waiting, s.load(locked, now)
		waiting = nil
		for _, i := range batch {
			out := rules.Step(cfg, snap, cmds[i], now, seed())
			var refusal *rules.Refusal
			switch outcomes[i] = out; {
			case out.Needs != nil:
				keys[i], waiting = append(keys[i], out.Needs...), append(waiting, i)
			case errors.As(out.Err, &refusal):
			case out.Err != nil:
				return outcomes, out.Err
			default:
				if err := errors.Join(checkLocks(&out.Changes, locked), s.commit(&out.Changes)); err != nil {
					return outcomes, fmt.Errorf("%T: %w", cmds[i], err)
				}
				snap.Apply(&out.Changes)
				committed(&out.Changes)
			}
		}
	}
	return outcomes, nil
}

// checkLocks refuses a write that another executor could be making at the same time.
func checkLocks(c *rules.Changes, keys []rules.Key) error {
	var written []rules.Key
	for _, entry := range c.Journal {
		written = append(written, rules.Key{Kind: rules.FamilyKey, Name: intent.Root(entry.ID)})
	}
	for _, end := range c.Pruned {
		written = append(written, rules.Key{Kind: rules.FamilyKey, Name: intent.Root(end.ID)})
	}
	for _, cs := range c.Cases {
		if cs.Topic != "" {
			written = append(written, rules.Key{Kind: rules.TopicKey, Name: cs.Topic})
		} else {
			written = append(written, rules.Key{Kind: rules.FamilyKey, Name: intent.Root(cs.Subject)})
		}
	}
	for _, f := range c.Flows {
		written = append(written, rules.Key{Kind: rules.FlowLockKey, Name: f.Tool})
	}
	for _, key := range written {
		lock, _ := key.Lock()
		if !slices.ContainsFunc(keys, func(held rules.Key) bool { name, _ := held.Lock(); return name == lock }) {
			return fmt.Errorf("%q is written without its lock", key.Name)
		}
	}
	return nil
}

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
		faults = append(faults, checkIntent(s.intents[it.ID], it), s.putIntent(*it))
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
		row, err := throughJSON(*r)
		row.OfferedAt = r.OfferedAt
		s.tools[r.Name], faults = &row, append(faults, err)
	}
	for _, f := range c.Flows {
		row, err := throughJSON(*f)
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

func (s *Store) putIntent(row rules.Intent) error {
	if before := s.intents[row.ID]; before != nil {
		row.Payload = before.Payload
	} else {
		s.ids = append(s.ids, row.ID)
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
	parsed, errSpec := intent.Parse(row.Raw)
	facts, errFacts := throughJSON(row.PlanFacts)
	row.Spec, row.PlanFacts = parsed.Plan, facts
	s.plans[row.ID] = &row
	return errors.Join(errSpec, errFacts)
}

func (s *Store) putCase(c *rules.Case) error {
	row, err := throughJSON(c)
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
