package compat

import (
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/teststack"
)

func TestStoredDatabasesOpenAndFinish(t *testing.T) {
	t.Parallel()
	for _, folder := range fixtures(t) {
		t.Run(filepath.Base(folder), func(t *testing.T) {
			s := open(t, read(t, folder, databaseFile))
			for _, was := range readLines[answer](t, folder, answersFile) {
				for _, loss := range lost(was.Path, was.Body, ask[any](s, operator, was.Path, "")) {
					t.Error(loss)
				}
			}
			for _, made := range readLines[effect](t, folder, effectsFile) {
				s.pay(made)
			}
			parts := s.storedParts()
			unsent := s.column("SELECT DISTINCT id::text FROM semel.outbox WHERE destination = '' AND subject LIKE 'semel.events.%'")
			unhooked := s.column("SELECT id::text FROM semel.outbox WHERE destination <> ''")

			s.run()
			s.sendAgain(parts)
			s.finish(parts)
			s.audit(parts)
			s.awaitEvents(unsent, unhooked)
		})
	}
}

// lost lists what an answer no longer says. It may say more, and may reword what is only prose.
func lost(place string, was, now any) (losses []string) {
	switch was := was.(type) {
	case object:
		now, _ := now.(object)
		for name := range was {
			switch text, _ := now[name].(string); {
			case name == "offered_at": // a tool's registration lapses in a week
			case text != "" && (name == "advice" || name == "waiting"):
			default:
				losses = append(losses, lost(place+" "+name, was[name], now[name])...)
			}
		}
	case []any:
		now, _ := now.([]any)
		if place == "/v1/tools items" || place == "/v1/budgets items" { // Later releases declare more.
			now = slices.DeleteFunc(now, func(tool any) bool {
				return !slices.ContainsFunc(was, func(old any) bool { return old.(object)["name"] == tool.(object)["name"] })
			})
		}
		if place == "/v1/intents/pruned/explain history" { // It may have a line that tells of the pruning.
			return nil
		}
		if len(now) != len(was) {
			return []string{fmt.Sprintf("%s has %d items, and had %d", place, len(now), len(was))}
		}
		for i := range was {
			losses = append(losses, lost(fmt.Sprint(place, " ", i), was[i], now[i])...)
		}
	default:
		if was != now {
			return []string{fmt.Sprintf("%s is %v, and was %v", place, now, was)}
		}
	}
	return losses
}

func TestLossesFromAnAnswerAreFound(t *testing.T) {
	t.Parallel()
	const text = `{"state": "held", "advice": "wait", "attempts": [{"n": 9007199254740993}]}`
	for _, e := range []edit{
		{`"state"`, `"more": 1, "state"`, false}, {"wait", "hold on", false},
		{"held", "dead", true}, {`"advice": "wait",`, "", true}, {"93", "92", true}, {"}]", "}, {}]", true},
	} {
		var was, now any
		must.NoError(t, decode(strings.NewReader(text), &was))
		must.NoError(t, decode(strings.NewReader(strings.Replace(text, e.old, e.new, 1)), &now))
		if losses := lost("", was, now); len(losses) > 0 != e.breaks {
			t.Errorf("from %s to %s: %q", e.old, e.new, losses)
		}
	}
}

func readLines[T any](t *testing.T, path ...string) (items []T) {
	for line := range strings.Lines(read(t, path...)) {
		var item T
		must.NoError(t, decode(strings.NewReader(line), &item))
		items = append(items, item)
	}
	return items
}

// pay has the provider make an effect, such as one that the fixture's had made.
func (s *site) pay(made effect) {
	request, err := http.NewRequestWithContext(s.T.Context(), http.MethodPost, s.Provider.URL()+"/pay", strings.NewReader(made.Body))
	must.NoError(s.T, err)
	request.Header = http.Header{"Idempotency-Key": {made.Key}, "X-Ref": {made.Key}}
	response, err := http.DefaultClient.Do(request)
	must.NoError(s.T, err)
	must.NoError(s.T, response.Body.Close())
}

func (s *site) column(sql string) []string {
	rows, _ := s.DB.Query(s.T.Context(), sql) // the rows carry the error
	values, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if must.NoError(s.T, err); len(values) == 0 {
		s.T.Fatalf("the fixture has nothing for: %s", sql)
	}
	return values
}

// storedParts leaves out what the story has gained since the fixture was written.
func (s *site) storedParts() (parts []part) {
	ids := s.column("SELECT id FROM semel.dedupe UNION SELECT convert_from(body, 'UTF8')::json ->> 'id' FROM semel.intake")
	states := intent.States()
	for _, p := range story {
		if !slices.Contains(ids, p.id) {
			continue
		}
		if parts = append(parts, p); p.stored != "" && s.state(p) != p.stored {
			s.T.Errorf("%s is stored as %s, not %s", p.id, s.state(p), p.stored)
		}
		states = slices.DeleteFunc(states, func(state intent.State) bool { return string(state) == p.stored })
	}
	if len(states) > 0 || !s.view("pruned").Pruned {
		s.T.Errorf("the fixture lacks a pruned intent, or one of these: %v", states)
	}
	return parts
}

// sendAgain wants stored ids, marks and receipts to be found by what is derived today.
func (s *site) sendAgain(parts []part) {
	for _, p := range parts {
		if p.stored != "" && !ask[intent.View](s, p.agent(), p.route(), p.message).SeenBefore {
			s.T.Errorf("%s was taken for a new one", p.id)
		}
	}
	for twin, message := range map[string]string{
		"done":       strings.Replace(story[1].message, "done", "by-its-run", 1),
		"paid-again": call("by-its-effect", "pay", "paid", 7, ""),
		"lost-reply": call("in-question", "reverse", "lost-reply", 100, ""),
		"waiting":    call("behind-a-pause", "paused", "waiting", 100, ""),
	} {
		if view := s.submit(message); view.SameAs != twin {
			s.T.Errorf("%s is %s, and no duplicate of %s", view.ID, view.State, twin)
		}
	}
	if view := s.submit(call("loop-5", "absent", "loop", 1, inRun)); view.Error == nil || view.Error.Code != intent.CodeLoop {
		s.T.Errorf("the run's refusals are forgotten: %+v", view.Error)
	}
	noted := s.view("noted")
	found := s.tools["note"].Driver.Lookup(s.T.Context(), intent.Call{ID: noted.ID, Args: intent.NewArgs(noted.Args), Attempt: 1})
	if found.Finding != classifier.Found || string(found.Result) != string(noted.Result) {
		s.T.Errorf("the receipt gives %s %s, and the result was %s", found.Finding, found.Result, noted.Result)
	}
}

// finish does what an honest operator would about the stored cases, and waits for the work to end.
func (s *site) finish(parts []part) {
	const note = `{"note": "mended"}`
	for _, p := range parts {
		switch p.id {
		case "unreported":
			s.reportPaid(p.id)
		case "unworked":
			s.work()
		case "stopped":
			must.Equal(s.T, "the stopped agent's requests", len(s.Provider.Requests(p.id)), 0)
			ask[any](s, operator, "/v1/agents/"+stoppedAgent+"/resume", note)
		}
	}
	for _, c := range s.cases() {
		switch {
		case c.Subject == "pending": // overdue by now, perhaps, but its lookup will settle it
		case c.Kind == intent.CaseUnknownOutcome && !slices.Contains([]string{"lost-reply", "first-in-line", "spending"}, c.Subject):
			s.T.Fatalf("a person is asked in spite of a key: %s", c.Summary)
		case c.Kind == intent.CaseUnknownOutcome && s.Provider.Effects(c.Subject) > 0:
			s.decide(c.ID, intent.Happened, `, "result": "seen"`)
		case c.Kind == intent.CaseUnknownOutcome:
			s.decide(c.ID, intent.NotHappened, `, "retry": true`)
		case c.Kind == intent.CaseStalledPlan:
			ask[any](s, operator, "/v1/plans/"+c.Subject+"/resume", `{"replaces": "stalled~b", "args": {"order": "stalled-mended"}}`)
		case c.Kind == intent.CaseDeadLetters:
			ask[any](s, operator, "/v1/dead/replay", fmt.Sprintf(`{"tool": %q, "note": "mended"}`, c.Tool))
		case c.Kind == intent.CaseToolStopped:
			ask[any](s, operator, "/v1/tools/"+c.Tool+"/resume", note)
		default:
			s.decide(c.ID, c.Choices[0], "") // to approve or to acknowledge
		}
	}
	ask[any](s, operator, "/v1/dead/discard", `{"code": "unreadable", "note": "noise"}`)
	teststack.Eventually(s.T, "the published intent", func() bool { return s.Provider.Effects("published") > 0 })
	for _, p := range parts {
		teststack.Eventually(s.T, p.id+" to be "+p.end, func() bool { return s.state(p) == p.end })
	}
	if cases, unreadable := s.cases(), s.unreadable(); len(cases)+len(unreadable) > 0 {
		s.T.Errorf("these are left: %+v %+v", cases, unreadable)
	}
}

// audit goes by the provider's records.
func (s *site) audit(parts []part) {
	total := 0
	for _, p := range parts {
		for order, want := range p.effects {
			if total += want; s.Provider.Effects(order) != want {
				s.T.Errorf("%s has %d effects, not %d", order, s.Provider.Effects(order), want)
			}
		}
	}
	ledger := s.Provider.Ledger()
	if len(ledger) != total {
		s.T.Errorf("the provider made %d effects, not %d", len(ledger), total)
	}
	for _, id := range []string{"retry-due", "running"} {
		attempts, requests := ask[intent.Explanation](s, operator, "/v1/intents/"+id+"/explain", "").Attempts, s.Provider.Requests(id)
		if len(attempts) != 2 || attempts[1].Warrant != string(classifier.SameKey) ||
			len(requests) != 2 || requests[1].Header.Get("Idempotency-Key") != requests[0].Header.Get("Idempotency-Key") {
			s.T.Errorf("%s was not sent once more under its stored key: %+v %+v", id, attempts, requests)
		}
	}
	if first, second := s.Provider.Requests("first-in-line"), s.Provider.Requests("second-in-line"); !first[0].Time.Before(second[0].Time) {
		s.T.Error("the second in line went first")
	}
	for _, request := range s.Provider.Requests("amended") {
		must.Contain(s.T, strings.ReplaceAll(string(request.Body), " ", ""), `"amount":90`)
	}
	if result := s.view("follower").Result; string(result) != `"seen"` {
		s.T.Errorf("the duplicate shows %s, and not its twin's result", result)
	}
}

// awaitEvents wants what waited in the outbox, and the duplicate's word that its twin has ended.
func (s *site) awaitEvents(unsent, unhooked []string) {
	teststack.Eventually(s.T, "the events", func() bool {
		told := false
		for _, message := range s.Messages(s.T, s.streams.Events()) {
			var event intent.Event
			must.NoError(s.T, json.Unmarshal(message.Data, &event))
			unsent = slices.DeleteFunc(unsent, func(id string) bool { return id == event.ID })
			told = told || event.Subject == "follower" && strings.Contains(string(event.Data), `"seen"`)
		}
		unhooked = slices.DeleteFunc(unhooked, func(id string) bool { _, taken := s.hooked.Load(id); return taken })
		return told && len(unsent)+len(unhooked) == 0
	})
}
