package sim

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/semelhq/semel/dedupe"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/rules"
)

// A Store is the tables. What it returns must not be changed.
type Store struct {
	// Unpacked keeps records as the rules wrote them. That is quicker, and misses what their stored form would lose.
	Unpacked bool

	claims  map[string]dedupe.Claim
	intents map[string]*rules.Intent
	plans   map[string]*rules.Plan
	tools   map[string]*rules.Registration
	flows   map[string]*rules.Flow
	marks   map[dedupe.Mark][]dedupe.Holder
	// cases are in order of opening, and ids in order of admission.
	cases []*rules.Case
	ids   []string
	// families has the ids under each root.
	families map[string][]string
	snap     *rules.Snapshot
}

// NewStore returns empty tables.
func NewStore() *Store {
	return &Store{
		claims: map[string]dedupe.Claim{}, intents: map[string]*rules.Intent{}, plans: map[string]*rules.Plan{},
		tools: map[string]*rules.Registration{}, flows: map[string]*rules.Flow{}, marks: map[dedupe.Mark][]dedupe.Holder{},
		families: map[string][]string{},
	}
}

// Intent returns an intent, or nil.
func (s *Store) Intent(id string) *rules.Intent { return s.intents[id] }

// Plan returns a plan, or nil.
func (s *Store) Plan(id string) *rules.Plan { return s.plans[id] }

// Flow returns a tool's flow, which is empty if none is stored.
func (s *Store) Flow(tool string) *rules.Flow { return cmp.Or(s.flows[tool], &rules.Flow{Tool: tool}) }

// Offered is when a tool was last offered, or zero.
func (s *Store) Offered(tool string) time.Time {
	if r := s.tools[tool]; r != nil {
		return r.OfferedAt
	}
	return time.Time{}
}

// Intents lists every intent, oldest first.
func (s *Store) Intents() []*rules.Intent {
	all := make([]*rules.Intent, len(s.ids))
	for i, id := range s.ids {
		all[i] = s.intents[id]
	}
	return all
}

// Plans lists every plan, by id.
func (s *Store) Plans() []*rules.Plan {
	return slices.SortedFunc(maps.Values(s.plans), func(a, b *rules.Plan) int { return cmp.Compare(a.ID, b.ID) })
}

// Cases lists every case, open or closed, oldest first.
func (s *Store) Cases() []*rules.Case { return slices.Clone(s.cases) }

// load reads what the keys name, and nothing else. The snapshot is good until the next load.
func (s *Store) load(keys []rules.Key, now time.Time) *rules.Snapshot {
	snap := rules.NewSnapshot()
	if old := s.snap; old != nil { // maps that have already grown are much cheaper
		snap.Claims, snap.Intents, snap.Plans = emptied(old.Claims), emptied(old.Intents), emptied(old.Plans)
		snap.Cases, snap.Flows, snap.Holders = emptied(old.Cases), emptied(old.Flows), emptied(old.Holders)
	}
	s.snap = snap
	for _, key := range keys {
		switch key.Kind {
		case rules.ClaimKey:
			lend(snap.Claims, s.claims, key.Name)
		case rules.IntentKey:
			lend(snap.Intents, s.intents, key.Name)
		case rules.FamilyKey:
			lend(snap.Claims, s.claims, key.Name)
			lend(snap.Plans, s.plans, key.Name)
			for _, id := range s.families[key.Name] {
				lend(snap.Intents, s.intents, id)
			}
		case rules.MarkKey:
			live := s.holders(key.Mark(), now)
			snap.Holders[key.Mark()] = live[:min(len(live), rules.MaxHolders)]
		case rules.LineKey:
			live := s.holders(key.Mark(), now)
			snap.Holders[key.Mark()] = live[max(len(live)-rules.MaxLineHolders, 0):]
		case rules.WaitingKey:
			s.lendWaiting(snap, key.Name)
		case rules.FlowKey, rules.FlowLockKey:
			lend(snap.Flows, s.flows, key.Name)
		case rules.ToolKey:
			lend(snap.Tools, s.tools, key.Name)
		case rules.TopicKey, rules.CaseKey:
			if c := s.newestCase(key); c != nil {
				snap.Cases[c.ID] = c
			}
		}
	}
	snap.Seal(keys)
	return snap
}

func emptied[K comparable, V any](m map[K]V) map[K]V {
	clear(m)
	return m
}

func lend[T any](to, from map[string]T, name string) {
	if row, ok := from[name]; ok {
		to[name] = row
	}
}

func (s *Store) newestCase(key rules.Key) *rules.Case {
	for _, c := range slices.Backward(s.cases) {
		if key.Kind == rules.CaseKey && c.ID == key.Name || key.Kind == rules.TopicKey && c.Topic == key.Name {
			return c
		}
	}
	return nil
}

func (s *Store) holders(mark dedupe.Mark, now time.Time) []dedupe.Holder {
	live := slices.DeleteFunc(slices.Clone(s.marks[mark]), func(h dedupe.Holder) bool { return !h.Until.IsZero() && !h.Until.After(now) })
	slices.SortFunc(live, func(a, b dedupe.Holder) int { return cmp.Or(b.Since.Compare(a.Since), cmp.Compare(b.Intent, a.Intent)) })
	return live
}

func (s *Store) lendWaiting(snap *rules.Snapshot, fingerprint string) {
	left := rules.MaxWaiting
	for _, id := range slices.Backward(s.ids) {
		if it := s.intents[id]; left > 0 && it.State == intent.Ready && it.AskAt.IsZero() && string(it.Fingerprint[:]) == fingerprint {
			snap.Intents[id] = it
			left--
		}
	}
}

// stored copies a value by way of its stored form, so that what the form drops is lost here too.
func stored[T any](s *Store, value T) (row T, err error) {
	if s.Unpacked {
		return value, nil
	}
	data, err := json.Marshal(value)
	if err == nil {
		err = json.Unmarshal(data, &row)
	}
	return row, err
}
