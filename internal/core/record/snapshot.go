package record

import (
	"slices"
	"time"

	"github.com/semelhq/semel/dedupe"
	"github.com/semelhq/semel/intent"
)

// A Key names something that a step reads.
type Key struct {
	Kind KeyKind
	Name string
}

// KeyKind is what a key loads. Its letter begins the name of a lock, which all versions must agree on.
type KeyKind byte

// The kinds of key. A family is an id with all that derives from it: its plan or intent, its steps and their undos.
const (
	ClaimKey    KeyKind = 'd' // It loads the claim on an id.
	IntentKey   KeyKind = 'i' // It loads an intent that is neither a step nor an undo.
	FamilyKey   KeyKind = 'f' // It loads a family, and the claim on its id.
	MarkKey     KeyKind = 'm' // It loads the newest holders of a mark.
	LineKey     KeyKind = 'l' // It loads the oldest holders of a line's mark.
	WaitingKey  KeyKind = 'q' // It loads the newest ready intents with a fingerprint, and locks nothing.
	TopicKey    KeyKind = 'o' // It loads the newest case on a topic.
	CaseKey     KeyKind = 'c' // It loads a case, and locks nothing. The lock of the case's owner guards it.
	ToolKey     KeyKind = 't' // It loads a registration, and locks nothing.
	FlowKey     KeyKind = 'r' // It loads a tool's flow to be read, and locks nothing.
	FlowLockKey KeyKind = 'w' // It loads a tool's flow to be changed.
)

const (
	// MaxHolders is how many holders a [MarkKey] loads. It exceeds the steps of a
	// plan, which pass each other over as twins.
	MaxHolders = 128
	// MaxLineHolders is how many a [LineKey] loads.
	MaxLineHolders = 16
	// MaxWaiting is how many intents a [WaitingKey] loads.
	MaxWaiting = 32
)

// Of is the key of this kind with a name.
func (kind KeyKind) Of(name string) Key { return Key{kind, name} }

// OfMark is the [MarkKey] or [LineKey] of a mark.
func (kind KeyKind) OfMark(mark dedupe.Mark) Key { return Key{kind, string(mark[:])} }

// Mark is the mark that a [MarkKey] or a [LineKey] names.
func (k Key) Mark() dedupe.Mark { return dedupe.Mark([]byte(k.Name)) }

// Lock names the lock that guards the key, if any. A whole family shares one, so
// that a step's end and the next step's start commit together.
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

// A Snapshot is the records that some keys name, read while their locks are held.
// Fill the zero value, and then seal it.
type Snapshot struct {
	Records

	holders map[dedupe.Mark][]dedupe.Holder
	loaded  map[Key]bool
	// lastLoaded has, for each mark with more holders than were loaded, the time of the last one that was.
	lastLoaded map[dedupe.Mark]time.Time
}

// AddHolder puts in a holder that has been loaded.
func (s *Snapshot) AddHolder(h dedupe.Holder) {
	if s.holders == nil {
		s.holders = map[dedupe.Mark][]dedupe.Holder{}
	}
	s.holders[h.Mark] = append(s.holders[h.Mark], h)
}

// Holders lists the loaded holders of a mark, in no order. The caller must not change the list.
func (s *Snapshot) Holders(mark dedupe.Mark) []dedupe.Holder { return s.holders[mark] }

// CutShort reports whether a mark may have more holders than were loaded, and gives the time of the last one that was.
func (s *Snapshot) CutShort(mark dedupe.Mark) (last time.Time, cut bool) {
	last, cut = s.lastLoaded[mark]
	return last, cut
}

// Seal records that everything which these keys name has been put in.
func (s *Snapshot) Seal(keys []Key) {
	s.loaded = make(map[Key]bool, len(keys)+len(keys)/4)
	s.lastLoaded = map[dedupe.Mark]time.Time{}
	for _, key := range keys {
		s.loaded[key] = true
		switch key.Kind {
		case ClaimKey:
			if s.Claims.Get(key.Name) == nil { // Nothing can exist under an id that is free.
				s.loaded[FamilyKey.Of(key.Name)] = true
			}
		case MarkKey:
			if holders := s.holders[key.Mark()]; len(holders) >= MaxHolders {
				s.lastLoaded[key.Mark()] = slices.MaxFunc(holders, NewestFirst).Since
			}
		case LineKey:
			if line := s.holders[key.Mark()]; len(line) >= MaxLineHolders {
				s.lastLoaded[key.Mark()] = slices.MinFunc(line, NewestFirst).Since
			}
		case FlowLockKey:
			s.loaded[FlowKey.Of(key.Name)] = true
		default:
		}
	}
}

// Covers reports whether what a key names has been loaded.
func (s *Snapshot) Covers(key Key) bool {
	inFamily := key.Kind == ClaimKey || key.Kind == IntentKey
	return s.loaded[key] || inFamily && s.loaded[FamilyKey.Of(intent.Root(key.Name))]
}

// Apply makes one step's commit visible to the steps after it.
func (s *Snapshot) Apply(c *Commit) {
	s.Records.Apply(c)
	for _, change := range c.Marks {
		if old := s.holders[change.Mark]; len(old) > 0 {
			s.holders[change.Mark] = slices.DeleteFunc(old, func(h dedupe.Holder) bool { return h.Intent == change.Intent })
		}
		if !change.Released {
			s.AddHolder(change.Holder)
		}
	}
}
