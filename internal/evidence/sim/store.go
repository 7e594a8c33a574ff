package sim

import (
	"cmp"
	"math/big"
	"slices"
	"time"

	"github.com/semelhq/semel/dedupe"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/catalog"
	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/internal/core/schedule"
)

// A Store is the tables. What it returns must not be changed.
type Store struct {
	// Unpacked keeps records as the rules wrote them. That is quicker, and misses what their stored form would lose.
	Unpacked bool

	// Intents and cases are in the order of their making.
	records record.Records
	marks   map[dedupe.Mark][]dedupe.Holder
	spends  map[dedupe.Mark][]record.SpendChange
	// families has the ids under each root.
	families map[string][]string
}

// NewStore returns empty tables.
func NewStore() *Store {
	return &Store{marks: map[dedupe.Mark][]dedupe.Holder{}, spends: map[dedupe.Mark][]record.SpendChange{}, families: map[string][]string{}}
}

// Intent returns an intent, or nil.
func (s *Store) Intent(id string) *record.Intent { return s.records.Intents.Get(id) }

// Plan returns a plan, or nil.
func (s *Store) Plan(id string) *record.Plan { return s.records.Plans.Get(id) }

// Flow returns a tool's flow, which is empty if none is stored.
func (s *Store) Flow(tool string) *record.Flow {
	return cmp.Or(s.records.Flows.Get(tool), &record.Flow{Tool: tool})
}

// Intents lists every intent, oldest first.
func (s *Store) Intents() []*record.Intent { return slices.Clone(s.records.Intents.All()) }

// Plans lists every plan, oldest first.
func (s *Store) Plans() []*record.Plan { return slices.Clone(s.records.Plans.All()) }

// Cases lists every case, open or closed, oldest first.
func (s *Store) Cases() []*record.Case { return slices.Clone(s.records.Cases.All()) }

// load reads what the keys name, and nothing else.
func (s *Store) load(keys []record.Key, now time.Time) *record.Snapshot {
	snap, all := &record.Snapshot{}, &s.records
	earliest := record.EarliestAsOf(keys)
	for i, key := range keys {
		if slices.ContainsFunc(keys[:i], func(other record.Key) bool { return other.Kind == key.Kind && other.Name == key.Name }) {
			continue
		}
		switch key.Kind {
		case record.ClaimKey:
			copyRecord(&snap.Claims, all.Claims.Get(key.Name))
		case record.IntentKey:
			copyRecord(&snap.Intents, all.Intents.Get(key.Name))
		case record.FamilyKey:
			copyRecord(&snap.Claims, all.Claims.Get(key.Name))
			copyRecord(&snap.Plans, all.Plans.Get(key.Name))
			for _, id := range s.families[key.Name] {
				copyRecord(&snap.Intents, all.Intents.Get(id))
			}
		case record.MarkKey, record.ImportsKey, record.LineKey:
			asOf := now
			if micros, has := earliest[key.Name]; has {
				asOf = record.Earliest(now, time.UnixMicro(micros))
			}
			for _, h := range s.holders(key, asOf) {
				snap.AddHolder(h)
			}
		case record.WaitingKey, record.OverdueKey:
			snap.Intents.Put(s.equalCalls(key, now)...)
		case record.ReferenceKey:
			s.loadReference(snap, key)
		case record.FlowKey, record.FlowLockKey:
			copyRecord(&snap.Flows, all.Flows.Get(key.Name))
		case record.AgentKey:
			copyRecord(&snap.Agents, all.Agents.Get(key.Name))
		case record.AccountKey:
			snap.SetSpent(key, s.spent(key, now))
		case record.ToolKey:
			copyRecord(&snap.Tools, all.Tools.Get(key.Name))
		case record.CaseKey:
			copyRecord(&snap.Cases, all.Cases.Get(key.Name))
		case record.TopicKey:
			copyRecord(&snap.Cases, s.newestCaseOn(key.Name))
		}
	}
	for _, agent := range all.Agents.All() {
		if agent.Stop != nil {
			snap.StoppedAgents = append(snap.StoppedAgents, agent.Name)
		}
	}
	snap.Seal(keys)
	return snap
}

// IsStopped reports whether an agent is stopped.
func (s *Store) IsStopped(agent string) bool {
	return cmp.Or(s.records.Agents.Get(agent), &record.Agent{}).Stop != nil
}

func (s *Store) spent(key record.Key, now time.Time) *big.Rat {
	account, window := key.Account()
	total := new(big.Rat)
	for _, spend := range s.spends[account] {
		if amount, _ := new(big.Rat).SetString(spend.Amount); spend.At.IsZero() || spend.At.After(now.Add(-window)) {
			total.Add(total, amount)
		}
	}
	return total
}

func (s *Store) loadReference(snap *record.Snapshot, key record.Key) {
	tool, reference := key.Reference()
	for _, it := range s.records.Intents.All() {
		if it.Reference == reference && it.Tool == tool {
			snap.Intents.Put(it)
		}
	}
	for _, e := range s.records.EarlyEvents.All() {
		if e.Reference == reference && e.Tool == tool {
			snap.EarlyEvents.Put(e)
		}
	}
}

func copyRecord[R any](to interface{ Put(...*R) }, row *R) {
	if row != nil {
		to.Put(row)
	}
}

func (s *Store) newestCaseOn(topic string) *record.Case {
	for _, c := range slices.Backward(s.records.Cases.All()) {
		if c.Topic == topic {
			return c
		}
	}
	return nil
}

// holders gives the newest holders of a mark, or the oldest of a line.
func (s *Store) holders(key record.Key, now time.Time) []dedupe.Holder {
	live := slices.DeleteFunc(slices.Clone(s.marks[key.Mark()]), func(h dedupe.Holder) bool { return record.IsDue(h.Until, now) })
	slices.SortFunc(live, record.NewestFirst)
	if key.Kind == record.LineKey {
		return live[max(len(live)-record.MaxLineHolders, 0):]
	}
	return live[:min(len(live), record.MaxHolders)]
}

func (s *Store) equalCalls(key record.Key, now time.Time) (found []*record.Intent) {
	for _, it := range slices.Backward(s.records.Intents.All()) {
		wanted := it.State == intent.Ready && it.AskAt.IsZero()
		if key.Kind == record.OverdueKey {
			wanted = it.State == intent.Running && it.CheckAt.Sub(now) <= record.ReportWithin+time.Second
		}
		if wanted && len(found) < record.MaxWaiting && slices.Contains(it.CallIDs(), key.Name) {
			found = append(found, it)
		}
	}
	return found
}

// Due finds the timers that an executor's search would, earliest first. Of those still to come it finds only the first.
func (s *Store) Due(cat *catalog.Catalog, now time.Time) *schedule.Due {
	due := &schedule.Due{Now: now, Flows: s.records.Flows}
	var next schedule.Timer
	add := func(kind schedule.TimerKind, id, tool string, at time.Time) {
		switch timer := (schedule.Timer{Kind: kind, ID: id, Tool: tool, At: at}); {
		case at.IsZero():
		case !at.After(now):
			if kind != schedule.CaseTimer {
				timer.Intent = s.Intent(id)
				timer.Agent = timer.Intent.Agent
			}
			due.Timers = append(due.Timers, timer)
		case next.At.IsZero() || at.Before(next.At):
			next = timer
		}
	}
	for _, it := range s.records.Intents.All() {
		add(schedule.CheckTimer, it.ID, it.Tool, it.CheckAt)
		if !it.CallAt.IsZero() && cat.Tool(it.Tool) != nil {
			add(schedule.AskTimer, it.ID, it.Tool, it.AskAt)
			if !s.IsStopped(it.Agent) {
				add(schedule.CallTimer, it.ID, it.Tool, it.CallAt)
			}
		}
	}
	for _, c := range s.records.Cases.All() {
		if c.Closed == nil && !c.Overdue {
			add(schedule.CaseTimer, c.ID, c.Tool, c.DueAt)
		}
	}
	order := func(timer schedule.Timer) time.Time {
		if timer.Kind == schedule.AskTimer && timer.At.Before(now) { // No backlog may hold up an ask.
			return time.Time{}
		}
		return timer.At
	}
	slices.SortStableFunc(due.Timers, func(a, b schedule.Timer) int { return order(a).Compare(order(b)) })
	if !next.At.IsZero() {
		due.Timers = append(due.Timers, next)
	}
	return due
}

// Probe names the attempt of a tool that has been due longest, or gives "".
func (s *Store) Probe(tool string, now time.Time) string {
	var first *record.Intent
	for _, it := range s.records.Intents.All() {
		isAttempt := it.AskAt.IsZero() || it.AskAt.After(it.CallAt)
		if it.Tool == tool && isAttempt && !s.IsStopped(it.Agent) && record.IsDue(it.CallAt, now) && (first == nil || it.CallAt.Before(first.CallAt)) {
			first = it
		}
	}
	if first == nil {
		return ""
	}
	return first.ID
}

// Abandoned names the intents that are due for a tool which nobody offers any more. next is when another will be, or zero.
func (s *Store) Abandoned(offered func(tool string) bool, now time.Time) (ids []string, next time.Time) {
	for _, it := range s.records.Intents.All() {
		if it.CallAt.IsZero() || len(it.Cases) > 0 || offered(it.Tool) {
			continue
		}
		at := it.CallAt
		if registered := s.records.Tools.Get(it.Tool); registered != nil {
			at = record.Latest(at, registered.OfferedAt.Add(record.AbandonedAfter))
		}
		if record.IsDue(at, now) {
			ids = append(ids, it.ID)
		} else {
			next = record.Earliest(next, at)
		}
	}
	return ids, next
}
