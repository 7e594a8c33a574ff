package rules

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/semelhq/semel/dedupe"
	"github.com/semelhq/semel/intent"
)

// A Key names something that a step reads.
type Key struct {
	Kind KeyKind
	Name string
}

// KeyKind is what a key loads.
type KeyKind byte

// The kinds of key.
const (
	ClaimKey  KeyKind = 'd' // the claim on an id
	IntentKey KeyKind = 'i' // an intent that is neither a step nor an undo
	FamilyKey KeyKind = 'f' // the claim, the plan or intent, and every step and undo under an id
	MarkKey   KeyKind = 'm' // the newest holders of a mark
	TopicKey  KeyKind = 'o' // the newest case on a topic
	CaseKey   KeyKind = 'c' // a case, which its owner's lock guards
	ToolKey   KeyKind = 't' // a registration, which no lock guards

	FlowKey     KeyKind = 'r' // a tool's flow, to read
	FlowLockKey KeyKind = 'w' // the same, to change
	LineKey     KeyKind = 'l' // the oldest holders of a line's mark
	WaitingKey  KeyKind = 'q' // the newest ready intents with a fingerprint, unlocked
)

const (
	// MaxHolders is how many holders a [MarkKey] loads. It exceeds the steps of a
	// plan, which pass each other over as twins.
	MaxHolders = 128
	// MaxLineHolders is how many a [LineKey] loads.
	MaxLineHolders = 16
)

// Lock names the lock that guards the key, if any. An id shares one with all
// that is derived from it, so a step's end and the next step's start commit together.
func (k Key) Lock() (name string, locked bool) {
	switch k.Kind {
	case CaseKey, ToolKey, FlowKey, WaitingKey:
		return "", false
	case ClaimKey, IntentKey, FamilyKey:
		return string(IntentKey) + k.Name, true
	default:
		return string(k.Kind) + k.Name, true
	}
}

// Mark is the mark that a [MarkKey] or a [LineKey] names.
func (k Key) Mark() dedupe.Mark { return dedupe.Mark([]byte(k.Name)) }

func markKey(mark dedupe.Mark) Key { return Key{MarkKey, string(mark[:])} }

func familyKey(id string) Key { return Key{FamilyKey, intent.Root(id)} }

func intentKey(id string) Key {
	if intent.Root(id) != id {
		return familyKey(id)
	}
	return Key{IntentKey, id}
}

// A Snapshot is the records that some keys name, read while their locks are held.
type Snapshot struct {
	Claims  map[string]dedupe.Claim
	Intents map[string]*Intent
	Plans   map[string]*Plan
	Cases   map[string]*Case
	Tools   map[string]*Registration
	Flows   map[string]*Flow
	Holders map[dedupe.Mark][]dedupe.Holder

	loaded map[Key]bool
	// cut says that a mark has more holders than were loaded.
	cut map[dedupe.Mark]bool
	// lineCut has, for each line that is longer than what was loaded, the last place that was.
	lineCut map[dedupe.Mark]time.Time
}

// NewSnapshot returns an empty snapshot, to be filled and then sealed.
func NewSnapshot() *Snapshot {
	return &Snapshot{
		Claims: map[string]dedupe.Claim{}, Intents: map[string]*Intent{}, Plans: map[string]*Plan{},
		Cases: map[string]*Case{}, Tools: map[string]*Registration{}, Holders: map[dedupe.Mark][]dedupe.Holder{},
		Flows: map[string]*Flow{}, cut: map[dedupe.Mark]bool{}, lineCut: map[dedupe.Mark]time.Time{},
	}
}

// Seal records that everything which these keys name has been put in.
func (s *Snapshot) Seal(keys []Key) {
	s.loaded = make(map[Key]bool, len(keys)+len(keys)/4)
	for _, key := range keys {
		s.loaded[key] = true
		switch key.Kind {
		case ClaimKey:
			if _, claimed := s.Claims[key.Name]; !claimed {
				s.loaded[familyKey(key.Name)] = true // nothing can exist under an id that is free
			}
		case MarkKey:
			if len(s.Holders[key.Mark()]) >= MaxHolders {
				s.cut[key.Mark()] = true
			}
		case LineKey:
			if line := s.Holders[key.Mark()]; len(line) >= MaxLineHolders {
				s.lineCut[key.Mark()] = slices.MinFunc(line, newestFirst).Since
			}
		case FlowLockKey:
			s.loaded[Key{FlowKey, key.Name}] = true
		default:
		}
	}
}

func (s *Snapshot) covers(key Key) bool {
	return s.loaded[key] || (key.Kind == ClaimKey || key.Kind == IntentKey) && s.loaded[familyKey(key.Name)]
}

// Apply makes a step's changes visible to the steps after it.
func (s *Snapshot) Apply(c *Changes) {
	for _, claim := range c.Claims {
		s.Claims[claim.ID] = claim
	}
	for _, it := range c.Intents {
		s.Intents[it.ID] = it
	}
	for _, p := range c.Plans {
		s.Plans[p.ID] = p
	}
	for _, cs := range c.Cases {
		s.Cases[cs.ID] = cs
	}
	for _, r := range c.Tools {
		s.Tools[r.Name] = r
	}
	for _, f := range c.Flows {
		s.Flows[f.Tool] = f
	}
	for _, end := range c.Pruned {
		delete(s.Intents, end.ID)
		delete(s.Plans, end.ID)
		if claim, loaded := s.Claims[end.ID]; loaded {
			claim.FinalState = end.FinalState
			s.Claims[end.ID] = claim
		}
		maps.DeleteFunc(s.Cases, func(_ string, cs *Case) bool { return cs.Topic == "" && cs.Subject == end.ID })
	}
	for _, id := range c.PrunedCases {
		delete(s.Cases, id)
	}
	for _, h := range slices.Concat(c.Release, c.Hold) {
		s.Holders[h.Mark] = slices.DeleteFunc(s.Holders[h.Mark], func(old dedupe.Holder) bool { return old.Intent == h.Intent })
	}
	for _, h := range c.Hold {
		s.Holders[h.Mark] = append(s.Holders[h.Mark], h)
	}
}

func newestFirst(a, b dedupe.Holder) int {
	if order := b.Since.Compare(a.Since); order != 0 {
		return order
	}
	return strings.Compare(b.Intent, a.Intent)
}
