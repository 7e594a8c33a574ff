package sim

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/semelhq/semel/dedupe"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/access"
	"github.com/semelhq/semel/internal/core/catalog"
	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/internal/core/rules"
)

// maxRounds is how many batches a command may join before it counts as never finishing.
const maxRounds = 32

// Do steps commands as one batch, on one snapshot, reading the clock for each. One
// that needs more keys joins the next batch with them. committed hears of each
// that commits. An error is a fault of the rules; a refusal is in its outcome.
func (s *Store) Do(cat *catalog.Catalog, now func() time.Time, seed func() uint64, committed func(int, *rules.Outcome), inputs ...rules.Input) ([]*rules.Outcome, error) {
	outcomes, keys, waiting := make([]*rules.Outcome, len(inputs)), make([][]record.Key, len(inputs)), make([]int, len(inputs))
	for i, input := range inputs {
		keys[i], waiting[i] = input.Keys(cat), i
	}
	for round := 0; len(waiting) > 0; round++ {
		if round == maxRounds {
			return nil, fmt.Errorf("%T still needs keys after %d batches", inputs[waiting[0]].Command, round)
		}
		var locked []record.Key
		for _, i := range waiting {
			locked = append(locked, keys[i]...)
		}
		batch, snap := waiting, s.load(locked, now())
		waiting = nil
		var reserved rules.Reservations
		for _, i := range batch {
			out := reserved.Step(inputs[i].Command, keys[i], func() *rules.Outcome { return rules.Step(cat, snap, inputs[i], now(), seed()) })
			outcomes[i] = out
			switch _, refused := errors.AsType[*access.Refusal](out.Err); {
			case out.Needs != nil:
				keys[i] = append(keys[i], out.Needs...)
				waiting = append(waiting, i)
			case refused:
			case out.Err != nil:
				return nil, out.Err
			default:
				if err := errors.Join(s.checkLocks(out, locked), s.write(out)); err != nil {
					return nil, fmt.Errorf("%T: %w", inputs[i].Command, err)
				}
				if i != batch[len(batch)-1] {
					snap.Apply(&out.Commit)
				}
				committed(i, out)
			}
		}
	}
	return outcomes, nil
}

// checkLocks refuses a write that another executor could be making at the same time.
func (s *Store) checkLocks(c *rules.Outcome, keys []record.Key) error {
	var written []record.Key
	for _, entry := range c.Journal {
		written = append(written, record.FamilyKey.Of(intent.Root(entry.ID)))
	}
	for _, end := range c.Pruned {
		written = append(written, record.FamilyKey.Of(intent.Root(end.ID)))
	}
	for _, cs := range c.Cases.All() {
		if cs.Topic != "" {
			written = append(written, record.TopicKey.Of(cs.Topic))
		} else {
			written = append(written, record.FamilyKey.Of(intent.Root(cs.Subject)))
		}
	}
	for _, it := range c.Intents.All() {
		var old []dedupe.Holder
		if before := s.Intent(it.ID); before != nil {
			old, _ = before.HeldMarks()
		}
		held, forGate := it.HeldMarks()
		for _, h := range held[:forGate] {
			if !slices.ContainsFunc(old, func(other dedupe.Holder) bool { return other.Mark == h.Mark }) {
				written = append(written, record.MarkKey.OfMark(h.Mark))
			}
		}
	}
	for _, f := range c.Flows.All() {
		written = append(written, record.FlowLockKey.Of(f.Tool))
	}
	for _, agent := range c.Agents.All() {
		written = append(written, record.AgentKey.Of(agent.Name))
	}
	for _, spend := range c.Spends {
		written = append(written, spend.Key())
	}
	for _, e := range c.EarlyEvents.All() {
		written = append(written, e.Key())
	}
	for _, key := range written {
		lock, _ := key.Lock()
		if !slices.ContainsFunc(keys, func(held record.Key) bool { name, _ := held.Lock(); return name == lock }) {
			return fmt.Errorf("%q is written without its lock", key.Name)
		}
	}
	return nil
}
