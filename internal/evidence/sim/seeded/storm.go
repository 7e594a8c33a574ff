package seeded

import (
	"slices"
	"strconv"
	"time"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/rules"
	"github.com/semelhq/semel/internal/evidence/sim/check"
	"github.com/semelhq/semel/internal/evidence/sim/provider"
)

// A climate is how often things go wrong in one world. Worlds differ, so that
// no kind of fault always hides another.
type climate struct {
	// faults and freezes are in a hundred, crashes and doubtfulCommits in a thousand.
	faults, freezes, crashes, doubtfulCommits int
	modes                                     []provider.Mode
	spells                                    []spell
	// outageDue says that every executor is to crash, just after the next request has left.
	outageDue bool
}

// A spell is a time for which all of a tool's requests meet one fault.
type spell struct {
	check.Span
	mode provider.Mode
}

func (w *world) drawWorld() {
	for i := range 2 + w.IntN(2) {
		w.tools = append(w.tools, w.drawTool(i))
	}
	w.config.tools = slices.Clone(w.tools)
	w.drawBudgets()
	for i := range 2 + w.IntN(2) {
		w.fleet = append(w.fleet, &executor{name: "executor " + strconv.Itoa(i+1), slots: pick(w.dice, 1, 3, 8, 8)})
	}
	for _, t := range w.tools {
		w.say("", "%+v", *t)
		sure := pick(w.dice, w.fleet...)
		for _, e := range w.fleet {
			if e == sure || w.chance(65) {
				e.tools = append(e.tools, t.Name)
			}
		}
	}
	w.fault, w.dark = w.drawFault, w.drawDark
	w.startFleet()
	w.stormy = true
	w.drawClimate()
	w.drawWork()
	w.drawUpkeep()
}

func (w *world) startFleet() {
	for _, e := range w.fleet {
		w.say("", "%s has %d slots for %v", e.name, e.slots, e.tools)
		w.start(e)
	}
	w.keepOffering()
}

func (w *world) drawClimate() {
	c := &w.climate
	c.faults, c.freezes = pick(w.dice, 20, 45, 70), pick(w.dice, 0, 5, 20)
	c.crashes, c.doubtfulCommits = pick(w.dice, 0, 10, 40), pick(w.dice, 0, 10, 40)
	for range 3 + w.IntN(8) {
		c.modes = append(c.modes, provider.Mode(1+w.IntN(int(provider.Queued))))
	}
	c.modes = append(c.modes, pick(w.dice, provider.TimeoutBefore, provider.LateTail, provider.Queued))
	for range w.IntN(3) {
		from := w.between(0, stormFor)
		span := check.Span{Of: pick(w.dice, w.tools...).Name, From: from, Until: from + w.between(5*time.Second, time.Minute)}
		c.spells = append(c.spells, spell{span, pick(w.dice, provider.Outage, provider.RateLimit, provider.Unavailable, provider.Unauthorized)})
	}
	for range w.IntN(2) {
		w.inStorm(w.between(0, stormFor), func() { w.crash(pick(w.dice, w.fleet...)) })
	}
	if w.chance(25) {
		w.inStorm(w.between(0, stormFor/8), func() { c.outageDue = true })
	}
}

// beginOutage crashes every executor, and keeps them down for a while.
func (w *world) beginOutage() {
	lasts := w.between(10*time.Second, 90*time.Second)
	w.climate.outageDue, w.outageEnds = false, w.Elapsed()+lasts
	w.tally.add("faults", "outage of all executors")
	for _, e := range w.fleet {
		w.crash(e)
	}
	w.replanDuring(lasts)
}

func (w *world) spellOn(tool string) provider.Mode {
	for _, s := range w.climate.spells {
		if s.Of == tool && s.From <= w.Elapsed() && w.Elapsed() < s.Until {
			return s.mode
		}
	}
	return 0
}

func (w *world) drawDark(tool string) bool { return w.stormy && (w.spellOn(tool) != 0 || w.chance(5)) }

// drawFault draws only what the request's contract allows.
func (w *world) drawFault(r *request) (f provider.Fault) {
	switch t := r.tool; {
	case r.seen.Args.Order == refusedOrder:
		return provider.Fault{Mode: provider.Invalid}
	case !w.stormy:
		return f
	case t.Settles > 0:
		f.Lag = pick(w.dice, 0, w.upTo(t.Settles+t.Timeout))
	default:
		f.Lag = pick(w.dice, 0, w.tail(time.Second, 3*time.Minute))
	}
	f.Mode = w.spellOn(r.tool.Name)
	if f.Mode == 0 && w.chance(w.climate.faults) {
		f.Mode, f.Mute = pick(w.dice, w.climate.modes...), w.chance(10)
	}
	f.Fails = w.chance(w.climate.faults / 4)
	switch f.Mode {
	case provider.LateFixed:
		f.Delay = 10 * time.Second
	case provider.LateTail:
		f.Delay = w.tail(4*time.Second, 3*time.Minute)
	case provider.RateLimit:
		f.Delay, f.Fails = pick(w.dice, 0, 3*time.Second, leastRetention), w.chance(50) // a refusal that leaves a record
	case provider.Queued:
		f.Delay = w.between(time.Second, time.Minute)
		if !r.tool.Lookup && r.tool.Webhook == "" || r.tool.Effect != check.Write {
			f.Mode = provider.TimeoutAfter
		}
	case provider.DuplicateDelivery:
		if r.tool.Retention == 0 && r.tool.Effect == check.Write {
			f.Mode = provider.TimeoutAfter // the promise assumes that nothing resends these
		}
	default:
	}
	return f
}

// drawUpkeep plans edits, pauses, stops and pruning.
func (w *world) drawUpkeep() {
	for range pick(w.dice, 0, 0, 1, 2, 4) {
		w.inStorm(w.between(0, stormFor/2), w.edit)
	}
	if w.chance(20) {
		t := pick(w.dice, w.tools...)
		from := w.between(0, stormFor/2)
		w.inStorm(from, func() { w.pause(t, false) })
		w.inStorm(from+w.between(time.Second, stormFor*3/4), func() { w.pause(t, true) })
	}
	for range pick(w.dice, 0, 0, 0, 0, 0, 1, 2) {
		w.drawStop()
	}
	for range pick(w.dice, 0, 0, 0, 1, 2) {
		w.inStorm(w.between(0, stormFor), w.prune)
	}
}

// edit changes the configuration. Executors pick it up one by one, so for a while they disagree.
func (w *world) edit() {
	i := w.IntN(len(w.tools))
	t, what := *w.config.tools[i], pick(w.dice, "credentials", "credentials", "credentials", "retention", "retention", "settles", "effect", "effect", "permission", "removal")
	switch {
	case what == "permission":
		w.config.barred = t.Name
	case what == "removal" && w.config.removed == "":
		w.config.removed = t.Name
	case what == "retention" && t.Effect != check.Read:
		t.Retention = w.retention()
	case what == "settles" && t.Lookup:
		t.Settles = w.settles()
	case what == "effect" && t.Effect == check.Write:
		t.Effect = check.Idempotent
	case what == "effect" && t.Effect == check.Idempotent:
		t.Effect = check.Write
	default:
		what, t.Account = "credentials", t.Account+1
	}
	w.config.tools[i] = &t
	w.history.Edits = append(w.history.Edits, check.Edit{At: w.Elapsed(), Tool: t.Name, What: what})
	w.tally.add("edits", what)
	w.say("", "an edit to %s (%s): %s, account %d, key kept for %s, settles within %s", t.Name, what, t.Effect, t.Account, t.Retention, t.Settles)
	for _, e := range w.fleet {
		w.After(w.between(0, 10*time.Second), func() {
			if e.up {
				w.start(e)
			}
		})
	}
}

// prune offers everything for pruning, settled or not.
func (w *world) prune() {
	const after = 5 * time.Second
	var errands []errand
	for _, it := range w.store.Intents() {
		errands = append(errands, plain(it.ID, rules.Ask(rules.Prune{ID: it.ID, After: after})))
	}
	for _, c := range w.store.Cases() {
		if c.Topic != "" {
			errands = append(errands, plain(c.Subject, rules.Ask(rules.PruneCase{ID: c.ID, After: after})))
		}
	}
	if len(errands) > 0 {
		w.send(errands...)
	}
}

// calm ends the faults, and sends the agents and operators home.
func (w *world) calm() {
	w.stormy, w.provider.Mended = false, true
	w.say("", "the faults stop")
	for _, p := range w.history.Plans {
		w.poll(p.ID)
	}
	for _, it := range w.history.Intents {
		if stateOf(it) == intent.Duplicate {
			w.poll(it.ID)
		}
	}
}
