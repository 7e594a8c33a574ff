package sim

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/access"
	"github.com/semelhq/semel/internal/core/catalog"
	"github.com/semelhq/semel/internal/core/rules"
)

// maxRounds is how many batches a command may join before it counts as never finishing.
const maxRounds = 32

// Do steps commands as one batch, on one snapshot, reading the clock for each. One
// that needs more keys joins the next batch with them. committed hears of each
// that commits. An error is a fault of the rules; a refusal is in its outcome.
func (s *Store) Do(cfg *catalog.Catalog, now func() time.Time, seed func() uint64, committed func(int, *rules.Outcome), cmds ...rules.Command) ([]rules.Outcome, error) {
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
		batch, snap := waiting, s.load(locked, now())
		waiting = nil
		awaited := map[string]bool{}
		for _, i := range batch {
			out := &outcomes[i]
			if *out = (rules.Outcome{Needs: []rules.Key{}}); !blocked(awaited, keys[i]) {
				*out = rules.Step(cfg, snap, cmds[i], now(), seed())
			}
			switch _, refused := errors.AsType[*access.Refusal](out.Err); {
			case out.Needs != nil:
				await(awaited, keys[i])
				keys[i], waiting = append(keys[i], out.Needs...), append(waiting, i)
			case refused:
			case out.Err != nil:
				return outcomes, out.Err
			default:
				if err := errors.Join(checkLocks(&out.Changes, locked), s.commit(&out.Changes)); err != nil {
					return outcomes, fmt.Errorf("%T: %w", cmds[i], err)
				}
				if i != batch[len(batch)-1] {
					snap.Apply(&out.Changes)
				}
				committed(i, out)
			}
		}
	}
	return outcomes, nil
}

// await notes the ids and lines of a command that must rejoin. As in the ledger, no later one may pass it on those.
func await(awaited map[string]bool, keys []rules.Key) {
	for _, key := range keys {
		if key.Kind == rules.ClaimKey || key.Kind == rules.LineKey {
			name, _ := key.Lock()
			awaited[name] = true
		}
	}
}

func blocked(awaited map[string]bool, keys []rules.Key) bool {
	return len(awaited) > 0 && slices.ContainsFunc(keys, func(key rules.Key) bool { name, _ := key.Lock(); return awaited[name] })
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
