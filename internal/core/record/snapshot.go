package record

import (
	"math/big"
	"slices"
	"time"

	"github.com/semelhq/semel/dedupe"
	"github.com/semelhq/semel/intent"
)

// A Key names something that a step reads.
type Key struct {
	Kind KeyKind
	Name string
	// AsOf, if set, has a [MarkKey] also load the holds that have lapsed since this time. It is in microseconds.
	AsOf int64
}

// KeyKind is what a key loads. Its letter begins the name of a lock, which all versions must agree on.
type KeyKind byte

// The kinds of key. A family is an id with all that derives from it: its plan or intent, its steps and their undos.
const (
	ClaimKey     KeyKind = 'd' // It loads the claim on an id.
	IntentKey    KeyKind = 'i' // It loads an intent that is neither a step nor an undo.
	FamilyKey    KeyKind = 'f' // It loads a family, and the claim on its id.
	MarkKey      KeyKind = 'm' // It loads the newest holders of a mark.
	ImportsKey   KeyKind = 'u' // It loads the newest holders of an [UnmarkedImportMark], and locks nothing.
	LineKey      KeyKind = 'l' // It loads the oldest holders of a line's mark.
	WaitingKey   KeyKind = 'q' // It loads the newest ready intents with one of [Intent.CallIDs], and locks nothing.
	OverdueKey   KeyKind = 'v' // It loads those that are running, and near or past their deadline, and locks nothing.
	ReferenceKey KeyKind = 'e' // It loads a reference's early events. It also loads the intents that have the reference, but does not lock them.
	TopicKey     KeyKind = 'o' // It loads the newest case on a topic.
	CaseKey      KeyKind = 'c' // It loads a case, and locks nothing. The lock of the case's owner guards it.
	ActKey       KeyKind = 'j' // It loads an entry of the audit trail.
	ToolKey      KeyKind = 't' // It loads a registration, and locks nothing.
	FlowKey      KeyKind = 'r' // It loads a tool's flow to be read, and locks nothing.
	FlowLockKey  KeyKind = 'w' // It loads a tool's flow to be changed.
	AgentKey     KeyKind = 'g' // It loads an agent's record to be changed.
	AccountKey   KeyKind = 'b' // It loads what an account of a budget has spent in a window.
)

const (
	// MaxHolders is how many holders a [MarkKey] loads.
	MaxHolders = 128
	// MaxLineHolders is how many a [LineKey] loads.
	MaxLineHolders = 16
	// MaxWaiting is how many intents a [WaitingKey], an [OverdueKey] or a [ReferenceKey] loads.
	MaxWaiting = 32
)

// Of is the key of this kind with a name.
func (kind KeyKind) Of(name string) Key { return Key{Kind: kind, Name: name} }

// OfMark is the [MarkKey] or [LineKey] of a mark.
func (kind KeyKind) OfMark(mark dedupe.Mark) Key { return kind.Of(string(mark[:])) }

// Mark is the mark that a [MarkKey] or a [LineKey] names.
func (k Key) Mark() dedupe.Mark { return dedupe.Mark([]byte(k.Name)) }

// Lock names the lock that guards the key, if any. A whole family shares one, so
// that a step's end and the next step's start commit together.
func (k Key) Lock() (name string, locked bool) {
	switch k.Kind {
	case CaseKey, ToolKey, FlowKey, WaitingKey, OverdueKey, ImportsKey:
		return "", false
	case ClaimKey, IntentKey, FamilyKey:
		return string(IntentKey) + k.Name, true
	case AccountKey:
		account, _ := k.Account()
		return string(AccountKey) + string(account[:]), true
	default:
		return string(k.Kind) + k.Name, true
	}
}

// A Snapshot is the records that some keys name, read while their locks are held.
// Fill the zero value, and then seal it.
type Snapshot struct {
	Records
	// StoppedAgents is read by every batch, with no key and no lock.
	StoppedAgents []string
	// Crowded has the marks whose holders lay among many lapsed holds. No rule reads it.
	Crowded []dedupe.Mark

	// spent has what each [AccountKey] has loaded, and accountKeys has those keys by their accounts.
	spent       map[Key]*big.Rat
	accountKeys map[dedupe.Mark][]Key

	holders map[dedupe.Mark][]dedupe.Holder
	loaded  map[Key]bool
	// lastLoaded has, for each mark with more holders than were loaded, the time of the last one that was.
	lastLoaded map[dedupe.Mark]time.Time
	// loadedAsOf has the earliest AsOf with which each mark was loaded, if any.
	loadedAsOf map[string]int64
	// moreWaiting has the [WaitingKey]s that loaded as many intents as they may.
	moreWaiting []Key
}

// AddHolder puts in a holder that has been loaded.
func (s *Snapshot) AddHolder(h dedupe.Holder) {
	if s.holders == nil {
		s.holders = map[dedupe.Mark][]dedupe.Holder{}
	}
	s.holders[h.Mark] = append(s.holders[h.Mark], h)
}

// AddCrowded notes that a mark is crowded.
func (s *Snapshot) AddCrowded(mark dedupe.Mark) { s.Crowded = append(s.Crowded, mark) }

// Holders lists the loaded holders of a mark, in no order. The caller must not change the list.
func (s *Snapshot) Holders(mark dedupe.Mark) []dedupe.Holder { return s.holders[mark] }

// CutShort reports whether a mark may have more holders than were loaded, and gives the time of the last one that was.
func (s *Snapshot) CutShort(mark dedupe.Mark) (last time.Time, cut bool) {
	last, cut = s.lastLoaded[mark]
	return last, cut
}

// HasMoreWaiting reports whether a [WaitingKey] may name more intents than were loaded.
func (s *Snapshot) HasMoreWaiting(key Key) bool { return slices.Contains(s.moreWaiting, key) }

// EarliestAsOf gives, by name, the earliest AsOf of the keys that have one. Their marks must be loaded as of then.
func EarliestAsOf(keys []Key) (earliest map[string]int64) {
	for _, key := range keys {
		if known, has := earliest[key.Name]; key.AsOf == 0 || has && known <= key.AsOf {
			continue
		}
		if earliest == nil {
			earliest = map[string]int64{}
		}
		earliest[key.Name] = key.AsOf
	}
	return earliest
}

// Seal records that everything which these keys name has been put in.
func (s *Snapshot) Seal(keys []Key) {
	s.loaded = make(map[Key]bool, len(keys)+len(keys)/4)
	s.lastLoaded = map[dedupe.Mark]time.Time{}
	s.loadedAsOf = EarliestAsOf(keys)
	for _, key := range keys {
		s.loaded[key.Kind.Of(key.Name)] = true
		switch key.Kind {
		case ClaimKey:
			if s.Claims.Get(key.Name) == nil { // Nothing can exist under an id that is free.
				s.loaded[FamilyKey.Of(key.Name)] = true
			}
		case MarkKey, ImportsKey:
			if holders := s.holders[key.Mark()]; len(holders) >= MaxHolders {
				s.lastLoaded[key.Mark()] = slices.MaxFunc(holders, NewestFirst).Since
			}
		case LineKey:
			if line := s.holders[key.Mark()]; len(line) >= MaxLineHolders {
				s.lastLoaded[key.Mark()] = slices.MinFunc(line, NewestFirst).Since
			}
		case WaitingKey:
			if s.countWaiting(key.Name) >= MaxWaiting {
				s.moreWaiting = append(s.moreWaiting, key)
			}
		case AccountKey:
			s.addAccountKey(key)
		case FlowLockKey:
			s.loaded[FlowKey.Of(key.Name)] = true
		default:
		}
	}
}

func (s *Snapshot) countWaiting(call string) (n int) {
	for _, it := range s.Intents.All() {
		if it.State == intent.Ready && slices.Contains(it.CallIDs(), call) {
			n++
		}
	}
	return n
}

// Covers reports whether what a key names has been loaded.
func (s *Snapshot) Covers(key Key) bool {
	if key.AsOf != 0 {
		loaded, has := s.loadedAsOf[key.Name]
		return has && loaded <= key.AsOf
	}
	inFamily := key.Kind == ClaimKey || key.Kind == IntentKey
	return s.loaded[key] || inFamily && s.loaded[FamilyKey.Of(intent.Root(key.Name))]
}

// Apply makes one step's commit visible to the steps after it.
func (s *Snapshot) Apply(c *Commit) {
	s.Records.Apply(c)
	s.applyStops(c.Agents.All())
	s.applySpends(c.Spends)
	for _, change := range c.Marks {
		if old := s.holders[change.Mark]; len(old) > 0 {
			s.holders[change.Mark] = slices.DeleteFunc(old, func(h dedupe.Holder) bool { return h.Intent == change.Intent })
		}
		if !change.Released {
			s.AddHolder(change.Holder)
		}
	}
}
