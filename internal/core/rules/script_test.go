package rules_test

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/dedupe"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/access"
	"github.com/semelhq/semel/internal/core/rules"
	"github.com/semelhq/semel/internal/evidence/sim"
	"github.com/semelhq/semel/tool"
)

// run carries out one line. Commands joined by " & " share a batch, and "N* " repeats one with # as its number.
func (s *story) run(line string) {
	var cmds []rules.Input
	on := s.full
	for _, text := range expand(line) {
		w := parseWords(s.t, text)
		if w.flag("bare") {
			on = s.bare
		}
		if !s.direct(w) {
			cmds = append(cmds, s.input(w))
		}
		w.done()
	}
	if cmds == nil {
		return
	}
	for i, out := range s.Do(on, cmds...) {
		s.answer(cmds[i].Command, out)
	}
	s.Run(100 * time.Millisecond) // long enough for a plan's calls, and shorter than any backoff
}

func expand(line string) (texts []string) {
	count, rest, _ := strings.Cut(line, "* ")
	n, err := strconv.Atoi(count)
	if err != nil {
		return strings.Split(line, " & ")
	}
	for i := range n {
		texts = append(texts, strings.NewReplacer("#-1", strconv.Itoa(i), "#", strconv.Itoa(i+1)).Replace(rest))
	}
	return texts
}

// direct carries out the commands that are not the rules' own.
func (s *story) direct(w *words) bool {
	switch w.args[0] {
	case "tool":
		s.spec.Tools[w.args[1]] = declare(s.Provider, w)
		if w.flag("worker") {
			s.spec.WorkerTools = map[string]*tool.Tool{w.args[1]: s.spec.Tools[w.args[1]]}
		}
		s.swapCatalogs()
	case "budget":
		s.spec.Budgets = append(s.spec.Budgets, &tool.Budget{Name: w.args[1], Tools: w.args[2:], Sum: argument(w.text("sum")), Per: argument(w.text("per")),
			Max: json.Number(w.text("max")), Window: cmp.Or(w.duration("window"), time.Hour), Refuse: w.flag("refuse")})
		s.swapCatalogs()
	case "remove":
		delete(s.spec.Tools, w.args[1])
		s.swapCatalogs()
	case "allow":
		s.spec.Agents = map[string][]string{"bot": w.args[1:]}
		s.swapCatalogs()
	case "fate":
		for _, text := range w.args[2:] {
			s.fates[w.args[1]] = append(s.fates[w.args[1]], parseFate(s.t, text)...)
		}
	case "wait":
		s.Run(parseDuration(s.t, w.args[1]))
	case "clock":
		s.DatabaseAhead += w.duration("database")
		s.ExecutorAhead[s.full] += w.duration("full")
		s.ExecutorAhead[s.bare] += w.duration("other")
	case "quiet", "verbose", "normal":
		s.quiet, s.verbose = w.args[0] == "quiet", w.args[0] == "verbose"
	case "events":
		var counts []string
		for _, name := range slices.Sorted(maps.Keys(s.events)) {
			counts = append(counts, fmt.Sprint(s.events[name], " ", name))
		}
		s.say("%s", strings.Join(counts, ", "))
		clear(s.events)
	case "show":
		for _, id := range w.args[1:] {
			if s.Store.Plan(id) != nil {
				s.sayPlan(s.PlanView(id))
			} else {
				s.sayView(s.View(id))
			}
		}
	case "advice":
		if id := w.args[1]; s.Store.Plan(id) != nil {
			s.say("%s", s.PlanView(id).Advice)
		} else {
			s.say("%s", s.View(id).Advice)
		}
	case "summary":
		s.say("%s", s.Store.Cases()[w.number("case", 1)-1].Summary)
	default:
		return false
	}
	return true
}

// input offers an admission a slot, unless the line says otherwise.
func (s *story) input(w *words) rules.Input {
	input := rules.Input{Command: s.command(w)}
	if asked, ok := input.Command.(*rules.Asked[rules.Admission]); ok && !w.flag("no_slot") {
		input.Slot = asked.Request.(*rules.Admit).FirstTool()
	}
	return input
}

func (s *story) command(w *words) rules.Command {
	verb, id := w.args[0], w.args[1]
	agent, operator := parseActor(cmp.Or(w.text("by"), "bot")), parseActor(cmp.Or(w.text("by"), "@finance"))
	note := "checked"
	if w.flag("no_note") {
		note = ""
	}
	switch verb {
	case "submit":
		return s.admit(agent, s.intent(w), w)
	case "plan":
		return s.admit(agent, parsePlan(w), w)
	case "import":
		in := s.intent(w)
		return rules.Ask(rules.Import{Agent: "bot", Intent: in, Actor: operator, NotExecuted: w.flag("not_executed"), Note: note, DryRun: w.flag("dry_run")})
	case "waited":
		return rules.Ask(rules.ToldToWait{ID: id, Agent: agent.Name, Already: w.flag("told")})
	case "cancel":
		return rules.Ask(rules.Cancel{ID: id, Actor: agent})
	case "undo":
		if s.Store.Plan(id) != nil {
			return rules.Ask(rules.UndoPlan{ID: id, Actor: agent})
		}
		return rules.Ask(rules.UndoIntent{ID: id, Actor: agent})
	case "resume":
		return rules.Ask(rules.Resume{PlanID: intent.Root(id), Actor: agent, Resume: intent.Resume{Replaces: id, Args: w.json, Tool: w.text("tool")}})
	case "pause", "unpause":
		return rules.Ask(rules.Pause{Tool: id, Resume: verb == "unpause", Actor: operator, Note: note})
	case "stop", "unstop":
		return rules.Ask(rules.StopAgent{Agent: id, Resume: verb == "unstop", Actor: parseActor(cmp.Or(w.text("by"), "@admin")), Note: note})
	case "replay", "discard", "recover":
		return rules.Ask(rules.Revisit{Action: intent.Action(verb), ID: id, Actor: operator, Note: note, After: w.duration("after"), Gap: w.duration("gap"),
			DryRun: w.flag("dry_run"), NewKey: w.flag("new_key"), Force: w.flag("force"), InParts: w.flag("in_parts"), Equal: w.text("equal"), Args: w.json})
	case "prune":
		if found := s.caseID(id); found != id {
			return rules.Ask(rules.PruneCase{ID: found, After: time.Minute})
		}
		return rules.Ask(rules.Prune{ID: id, After: time.Minute})
	case "reconcile":
		references := strings.Split(w.text("references"), ",")
		return rules.Ask(rules.Reconcile{Tool: cmp.Or(w.text("tool"), "pay"), ID: id, References: references, Actor: operator, Note: note, DryRun: w.flag("dry_run")})
	case "hook":
		return rules.Ask(s.hook(w))
	case "decide":
		d := intent.Decision{Decision: intent.Choice(w.args[2]), Note: note, Result: w.json, Reference: w.text("reference"), Retry: w.flag("retry"), NewKey: w.flag("new_key")}
		if d.Decision == intent.Approve {
			d.Args, d.Result = w.json, nil
		}
		return rules.Ask(rules.Decide{CaseID: s.caseID(id), Actor: operator, Decision: d})
	}
	s.t.Fatalf("there is no command %q", verb)
	return nil
}

// hook reads "hook ID FINDING". The event names the key of the intent ID, unless that is "-".
func (s *story) hook(w *words) rules.Hook {
	findings := map[string]classifier.Finding{"found": classifier.Found, "failed": classifier.FailedForGood, "pending": classifier.StillPending}
	hook := rules.Hook{Tool: cmp.Or(w.text("tool"), "pay")}
	hook.Answer = tool.Answer{Finding: findings[w.args[2]], Detail: w.args[2], Outcome: tool.Outcome{Result: w.json, Reference: w.text("reference")}}
	if it := s.Store.Intent(w.args[1]); it != nil {
		hook.Key = dedupe.Key(s.spec.Namespace, it.ID, it.Fingerprint, 0)
	}
	return hook
}

// caseID is the id of the case with this name, or else the name.
func (s *story) caseID(name string) string {
	for _, c := range s.Store.Cases() {
		if s.caseName(c.ID) == name {
			return c.ID
		}
	}
	return name
}

func (s *story) intent(w *words) *intent.Intent {
	at := func(name string) time.Time {
		if d := w.duration(name); d != 0 {
			return sim.Epoch.Add(d)
		}
		return time.Time{}
	}
	in := &intent.Intent{ID: w.args[1], Tool: cmp.Or(w.text("tool"), "pay"), Args: w.json,
		Run: w.text("run"), RepeatOf: w.text("repeat_of"), NotBefore: at("not_before"), ExpiresAt: at("expires_at")}
	if in.Args == nil {
		in.Args = json.RawMessage(fmt.Sprintf(`{"order":%q}`, in.ID))
	}
	return in
}

// parsePlan reads steps written as NAME[:TOOL[:AMOUNT[:FROM[:ARG]]]].
func parsePlan(w *words) *intent.Plan {
	plan := &intent.Plan{ID: w.args[1], Run: w.text("run"), OnFailure: intent.OnFailure(w.text("on_failure"))}
	for _, text := range w.args[2:] {
		parts := strings.Split(text+"::::", ":")
		step := intent.Step{Name: parts[0], Tool: cmp.Or(parts[1], "pay"),
			Args: json.RawMessage(fmt.Sprintf(`{"order":%q,"amount":%s}`, parts[0], cmp.Or(parts[2], "1")))}
		if parts[3] != "" {
			step.From = map[string]string{cmp.Or(parts[4], "ref"): parts[3]}
		}
		plan.Steps = append(plan.Steps, step)
	}
	return plan
}

func (s *story) admit(agent access.Actor, message any, w *words) rules.Command {
	admit := newAdmit(s.t, agent.Name, message)
	if w.flag("minted") {
		admit.SetGeneratedID(10 * time.Minute)
	}
	if ago := w.duration("queued"); ago > 0 {
		admit.SentAt = s.Now().Add(-ago)
	}
	admit.Announce = true
	return rules.Ask(admit)
}

func newAdmit(t fataler, agent string, message any) *rules.Admit {
	raw, errJSON := json.Marshal(message)
	submission, err := intent.Parse(raw)
	if err := cmp.Or(errJSON, err); err != nil {
		t.Fatalf("%s: %v", raw, err)
	}
	return rules.NewAdmit(agent, submission)
}

// parseActor reads an agent's name, or @ROLE or NAME@ROLE for an operator.
func parseActor(text string) access.Actor {
	if _, role, ok := strings.Cut(text, "@"); ok {
		return access.Actor{Name: text, Operator: true, Roles: []string{role}}
	}
	return access.Actor{Name: text}
}

var caseID = regexp.MustCompile(`case-[0-9a-f]{16}`)

func answerOf[A any](command rules.Command) (answer A, isAnswer bool) {
	if asked, ok := command.(*rules.Asked[A]); ok {
		return asked.Answer, true
	}
	return answer, false
}

// answer prints what the sender learns that the journal does not show.
func (s *story) answer(command rules.Command, out *rules.Outcome) {
	var refusal *access.Refusal
	if errors.As(out.Err, &refusal) {
		s.say("refused, %s: %s", refusal.Kind, caseID.ReplaceAllStringFunc(refusal.Message, s.caseName))
		return
	}
	item, isItem := answerOf[intent.BulkItem](command)
	admission, _ := answerOf[rules.Admission](command)
	pruning, _ := answerOf[rules.Pruning](command)
	switch {
	case s.quiet:
	case pruning.Spared != "":
		s.say("spared: %s", pruning.Spared)
	case len(out.PrunedCases) > 0:
		s.say("pruned the case")
	case pruning.Pruned:
		for _, end := range out.Pruned {
			s.say("pruned %s as %s", end.ID, end.FinalState)
		}
	case isItem:
		s.say("%s %s: %s", item.Action, item.ID, item.Why)
	case len(out.EarlyEvents.All()) > 0:
		s.say("kept for later")
	case admission.Conflict != nil:
		s.say("conflict over %s", strings.Join(admission.Conflict.Differs, " and "))
	case len(out.Journal)+len(out.Cases.All())+len(out.Flows.All())+len(out.Agents.All()) == 0:
		s.say("nothing changed")
	}
}
