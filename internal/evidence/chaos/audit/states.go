package audit

import "slices"

func (a *auditor) checkJournal(id, state string) {
	entries := a.Journal[id]
	for i, entry := range entries {
		if entry.Version != i+1 {
			a.fail(kept, id, "its journal lacks version %d", i+1)
			return
		}
		if i > 0 && final(entries[i-1].State) && entry.State != entries[i-1].State {
			a.fail(truthful, id, "it was %s, and then %s", entries[i-1].State, entry.State)
		}
	}
	if len(entries) == 0 || entries[len(entries)-1].State != state {
		a.fail(kept, id, "it is %s, which is not where its journal ends", state)
	}
}

func (a *auditor) checkTruth(id string, it Intent) {
	if !a.asksFor(id, it.Tool, it.Args) || it.Agent != a.Asked[id].Agent {
		a.fail(requested, id, "the ledger has %s for %s from %s, which was not asked for", it.Args, it.Tool, it.Agent)
	}
	switch effects := a.byIntent[id]; it.State {
	case "succeeded":
		if len(effects) != 1 {
			a.fail(truthful, id, "it succeeded, and has %d effects", len(effects))
		} else if it.Result != effects[0].ID {
			a.fail(truthful, id, "its result names %q, and its effect is %s", it.Result, effects[0].ID)
		}
	case "failed", "dead", "duplicate", "held", "ready":
		if len(effects) > 0 {
			a.fail(truthful, id, "it is %s, and has the effect %s", it.State, effects[0].ID)
		}
		if it.inDoubt() {
			a.fail(truthful, id, "it is %s, with an attempt in doubt", it.State)
		}
	}
	twin, exists := a.Intents[it.SameAs]
	if it.State == "duplicate" && (!exists || twin.State == "duplicate" || a.Asked[it.SameAs].Args != a.Asked[id].Args) {
		a.fail(truthful, id, "it is a duplicate of %q, which does not stand for its effect", it.SameAs)
	}
}

// checkRest also keeps a system that does nothing, and so repeats nothing, from passing.
func (a *auditor) checkRest(id string, it Intent) {
	tool, sits := a.Tools[it.Tool], true
	switch it.State {
	case "succeeded", "duplicate":
	case "failed":
		if !a.Asked[id].Refused {
			a.fail(finished, id, "it failed, though the provider would have taken it")
		}
	case "dead":
		sits = slices.Contains(a.open[it.Tool], "dead_letters")
		if len(it.Attempts) < tool.Attempts && !it.outOfLookups(tool) {
			a.fail(finished, id, "it is dead after %d of %d attempts", len(it.Attempts), tool.Attempts)
		}
	case "unknown":
		sits = slices.Contains(a.open[id], "unknown_outcome")
		if why := a.howToSettle(id, it); why != "" {
			a.fail(finished, id, "it is unknown, though %s", why)
		}
	case "held":
		sits = slices.Contains(a.open[id], "correction")
	case "ready":
		line := a.lines[a.Asked[id].Args.Line]
		if a.knowsOrder(line) {
			line = line[:max(slices.Index(line, id), 0)]
		}
		sits = slices.ContainsFunc(line, func(before string) bool { return a.Intents[before].State == "unknown" })
	default:
		sits = false
	}
	if !sits {
		a.fail(atRest, id, "it is %s, and no role has been asked", it.State)
	}
}

// howToSettle says how an unknown intent could have been settled without a person, if it could.
func (a *auditor) howToSettle(id string, it Intent) string {
	refused := slices.ContainsFunc(it.Attempts, func(at Attempt) bool { return at.Verdict == "semantic" })
	switch tool := a.Tools[it.Tool]; {
	case !it.inDoubt():
		return "no attempt is in doubt"
	case tool.Settles:
		return "a lookup past the settle time is conclusive"
	case tool.Lookup && len(a.byIntent[id]) > 0:
		return "a lookup would find its effect"
	case tool.Key && !refused && len(it.Attempts) < tool.Attempts:
		return "its key is a warrant, and attempts remain"
	}
	return ""
}

func (it Intent) inDoubt() bool {
	return slices.ContainsFunc(it.Attempts, func(at Attempt) bool { return at.Verdict == "unknown" && !at.Cleared })
}

// outOfLookups reports whether the next attempt would be one too many on a lookup's word.
func (it Intent) outOfLookups(tool Tool) bool {
	made := 0
	for _, at := range it.Attempts {
		if at.OnLookup {
			made++
		}
	}
	return tool.Settles && made >= tool.AfterLookup && len(it.Attempts) > 0 && it.Attempts[len(it.Attempts)-1].Cleared
}

func (a *auditor) checkPlan(id, state string) {
	steps, asked := a.Steps[id]
	if !asked {
		a.fail(requested, id, "no agent sent this plan")
	}
	waits, refused, gap := len(a.open[id]) > 0, false, ""
	for _, step := range steps {
		it, begun := a.Intents[step]
		if begun && gap != "" {
			a.fail(inOrder, id, "%s began, though %s had no effect", step, gap)
		}
		if len(a.byOrder[a.Asked[step].Args.Order]) == 0 {
			gap = step
		}
		undo, undoing := a.Intents[step+"~undo"]
		stands := len(a.byIntent[step]) > len(a.byIntent[step+"~undo"])
		if state == "undone" && stands || state == "succeeded" && undoing {
			a.fail(truthful, id, "it is %s, which is not so of %s", state, step)
		}
		if it.State == "duplicate" {
			it = a.Intents[it.SameAs]
		}
		// Whether what it waits for sits with a role is that intent's own check.
		waits = waits || begun && !final(it.State) || undoing && !final(undo.State)
		refused = refused || it.State == "failed"
	}
	switch {
	case state == "succeeded" && gap != "":
		a.fail(truthful, id, "it succeeded, and %s had no effect", gap)
	case state == "failed", state == "undone" && !refused:
		a.fail(finished, id, "it is %s, which nobody asked for", state)
	case state != "succeeded" && state != "undone" && !waits:
		a.fail(atRest, id, "it is %s, and waits for nothing", state)
	}
}
