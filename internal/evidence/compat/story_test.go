package compat

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/rules"
	"github.com/semelhq/semel/internal/dev/faulty"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/teststack"
	"github.com/semelhq/semel/internal/engine/executor"
)

// A part is an intent or a plan of the stored databases. Old ones are held to this table, so only add to it.
type part struct {
	id, message string
	// stored is its state in the database, and end what must become of it.
	stored, end string
	// effects is how many the provider must have in the end, for each order.
	effects map[string]int
}

func call(id, tool, order string, amount int, more string) string {
	return fmt.Sprintf(`{"id": %q, "tool": %q, "args": {"order": %q, "amount": %d}%s}`, id, tool, order, amount, more)
}

func one(id, tool, more, stored, end string, effects int) part {
	return part{id, call(id, tool, id, 100, more), stored, end, map[string]int{id: effects}}
}

func plan(id, onFailure string, amount int, stored, end string, effects map[string]int) part {
	return part{id, fmt.Sprintf(`{"id": %[1]q, "on_failure": %[2]q, "steps": [{"name": "a", "tool": "pay", "args": {"order": "%[1]s-a", "amount": %[3]d}},
		{"name": "b", "tool": "pay", "args": {"order": "%[1]s-b"}, "from": {"after": "a.id"}}]}`, id, onFailure, amount), stored, end, effects}
}

func (p part) route() string {
	if strings.Contains(p.message, `"steps"`) {
		return "/v1/plans"
	}
	return "/v1/intents"
}

func (p part) agent() string {
	if p.id == "stopped" {
		return stoppedAgent
	}
	return agent
}

const inRun = `, "run": "r"`

var story = []part{
	one("pruned", "keyed", "", "succeeded", "succeeded", 1),
	{"done", `{"id": "done", "tool": "keyed", "run": "r", "reason": "é <b>", "args": {"order": "done", "amount": 9007199254740993, "nul": "\u0000", "n": 1.50}}`,
		"succeeded", "succeeded", map[string]int{"done": 1}},
	one("paid", "pay", "", "succeeded", "succeeded", 2),
	{"paid-again", call("paid-again", "pay", "paid", 100, `, "repeat_of": "paid"`), "succeeded", "succeeded", nil},
	one("noted", "note", "", "succeeded", "succeeded", 0),
	one("refused", "pay", "", "failed", "failed", 0),
	one("held", "guarded", `, "expires_at": "2200-01-01T00:00:00Z"`, "held", "succeeded", 1),
	one("later", "pay", `, "not_before": "2200-01-01T00:00:00Z"`, "ready", "ready", 0),
	one("dead", "pay", "", "dead", "succeeded", 1),
	one("exhausted", "keyed", "", "dead", "succeeded", 1),
	one("pending", "asked", "", "pending", "succeeded", 1),
	one("lost-reply", "reverse", "", "unknown", "succeeded", 1),
	{"follower", call("follower", "reverse", "lost-reply", 100, ""), "duplicate", "duplicate", nil},
	one("first-in-line", "lined", "", "unknown", "succeeded", 1),
	one("second-in-line", "lined", "", "ready", "succeeded", 1),
	{"loop-1", call("loop-1", "absent", "loop", 1, inRun), "failed", "failed", nil},
	{"loop-2", call("loop-2", "absent", "loop", 1, inRun), "failed", "failed", nil},
	{"loop-3", call("loop-3", "absent", "loop", 1, inRun), "failed", "failed", nil},
	{"loop-4", call("loop-4", "absent", "loop", 1, inRun), "failed", "failed", nil},
	one("spending", "budgeted", "", "unknown", "succeeded", 1),
	one("over-budget", "budgeted", "", "held", "succeeded", 1),
	one("amended", "countersigned", "", "held", "succeeded", 1),
	one("reported", "hooked", "", "succeeded", "succeeded", 1),
	one("unreported", "hooked", "", "pending", "succeeded", 1),
	one("worked", "worked", "", "succeeded", "succeeded", 1),
	one("unworked", "worked", "", "ready", "succeeded", 1),
	one("erased", "personal", "", "succeeded", "succeeded", 1),
	one("remembered", "personal", "", "succeeded", "succeeded", 1),
	one("stopped", "pay", "", "ready", "succeeded", 1),
	plan("finished", "complete", 100, "succeeded", "succeeded", map[string]int{"finished-a": 1, "finished-b": 1}),
	plan("stalled", "complete", 100, "stalled", "succeeded", map[string]int{"stalled-a": 1, "stalled-b": 0, "stalled-mended": 1}),
	plan("undoing", "undo", 900, "undoing", "undone", map[string]int{"undoing-a": 1, "undoing-b": 0, "undoing-a-undo": 1}),
	{"retry-due", call("retry-due", "paused", "retry-due", 900, ""), "unknown", "succeeded", map[string]int{"retry-due": 1}},
	one("waiting", "paused", "", "ready", "succeeded", 1),
	one("running", "keyed", "", "running", "succeeded", 1),
	one("published", "pay", "", "", "succeeded", 1),
}

// An effect is a request that the provider carried out.
type effect struct{ Key, Body string }

// When asked to, this writes a fixture, before the tests that run in parallel read them.
func TestADatabaseIsStored(t *testing.T) {
	if !*record {
		fixtures(t)
		return
	}
	s := open(t, "")
	// A new fixture cannot be finished until the attempt or lookup that was under way has lapsed.
	s.tools["keyed"].Contract.Timeout, s.tools["asked"].Contract.Timeout = 10*time.Second, 10*time.Second
	s.run()
	s.tell()

	tx, err := s.DB.BeginTx(t.Context(), pgx.TxOptions{IsoLevel: pgx.RepeatableRead})
	must.NoError(t, err)
	_, err = tx.Exec(t.Context(), "SELECT semel.publish($1, $2)", agent, call("published", "pay", "published", 100, ""))
	must.NoError(t, err)
	database := dump(t, tx, namespace)
	must.NoError(t, tx.Rollback(t.Context()))
	var effects []effect
	for _, made := range s.Provider.Ledger() {
		effects = append(effects, effect{made.Key, string(s.Provider.Requests(made.Order)[0].Body)})
	}
	s.Provider.Close()

	earlier, _ := filepath.Glob("testdata/stored/*") // the pattern is well formed
	folder := fmt.Sprintf("testdata/stored/%03d", len(earlier)+1)
	must.NoError(t, os.MkdirAll(folder, 0o755))
	for name, text := range map[string]string{databaseFile: database, effectsFile: jsonLines(t, effects), answersFile: jsonLines(t, open(t, database).answers())} {
		must.NoError(t, os.WriteFile(filepath.Join(folder, name), []byte(text), 0o644))
	}
}

// tell brings each part to its stored state, and leaves the last attempt hanging.
func (s *site) tell() {
	paused := make(chan struct{})
	for _, order := range []string{"refused", "stalled-b", "undoing-b"} {
		s.Provider.Script(order, faulty.Refuse(http.StatusPaymentRequired))
	}
	s.Provider.Script("done", faulty.Refuse(http.StatusTooManyRequests), faulty.LoseReply)
	s.Provider.Script("dead", faulty.Refuse(http.StatusUnauthorized))
	s.Provider.Always("exhausted", faulty.Refuse(http.StatusTooManyRequests))
	s.Provider.Script("pending", faulty.AnswerAfter(http.StatusAccepted, "{}"))
	s.Provider.AnswerLookups(http.StatusAccepted, "{}")
	s.Provider.Script("lost-reply", faulty.LoseReply)
	s.Provider.Script("first-in-line", faulty.LoseRequest)
	s.Provider.Script("retry-due", faulty.Step{ReplyGate: paused, Drop: true})
	s.Provider.Script("running", faulty.HangAfter)
	s.Provider.Script("spending", faulty.LoseReply)
	for _, order := range []string{"reported", "unreported"} {
		s.Provider.Script(order, faulty.AnswerAfter(http.StatusAccepted, fmt.Sprintf(`{"id": %q}`, order)))
	}
	s.hookIsDown.Store(true)
	s.reportPaid("reported") // The event overtakes the call's reply.
	s.reportPaid("of-nobody")
	ask[any](s, operator, "/v1/agents/"+stoppedAgent+"/stop", `{"note": "it loops"}`)

	_, err := s.JetStream(s.T).Publish(s.T.Context(), s.streams.IntentSubject(agent), []byte("{\"id\": \xff"))
	must.NoError(s.T, err)
	teststack.Eventually(s.T, "the unreadable message", func() bool { return len(s.unreadable()) > 0 })
	for _, p := range story {
		if p.stored == "" {
			continue
		}
		if p.id == "undoing" {
			must.NoError(s.T, s.NATS.Stop()) // from here on, events stay in the outbox
		}
		view := ask[intent.View](s, p.agent(), p.route(), p.message)
		switch p.id {
		case "worked":
			s.work()
		case "amended":
			ask[any](s, deputy, "/v1/cases/"+view.Case.ID+"/decision", `{"decision": "approve", "args": {"amount": 90}, "note": "less the fee"}`)
		case "retry-due":
			s.decide(view.Case.ID, intent.Approve, "")
			must.NoError(s.T, s.Provider.AwaitEffects(s.T.Context(), p.id, 1))
			ask[any](s, operator, "/v1/tools/paused/pause", `{"note": "for repairs"}`)
			close(paused)
			teststack.Eventually(s.T, "the paused tool's case", func() bool {
				return slices.ContainsFunc(s.cases(), func(c intent.Case) bool { return c.Kind == intent.CaseToolStopped && c.Overdue })
			})
		}
		teststack.Eventually(s.T, p.id+" to be "+p.stored, func() bool { return s.state(p) == p.stored })
		switch p.id {
		case "erased":
			ask[any](s, operator, "/v1/erase", `{"about": "erased", "note": "on request"}`)
		case "pruned":
			_, err := executor.Do(s.T.Context(), s.executor.Executor, rules.Prune{ID: p.id})
			must.NoError(s.T, err)
		}
	}
	must.NoError(s.T, s.Provider.AwaitEffects(s.T.Context(), "running", 1))
}

func (s *site) state(p part) string {
	s.T.Helper()
	return string(ask[intent.View](s, operator, p.route()+"/"+p.id, "").State)
}

func (s *site) unreadable() []intent.DeadLetter {
	return ask[intent.Page[intent.DeadLetter]](s, operator, "/v1/dead?code=unreadable", "").Items
}

// An answer is what the API gave to a GET.
type answer struct {
	Path string
	Body any
}

func (s *site) answers() (all []answer) {
	paths := []string{"/v1/cases", "/v1/cases?closed=true", "/v1/dead", "/v1/tools", "/v1/intents/pruned/explain", "/v1/dead/" + s.unreadable()[0].ID,
		"/v1/budgets", "/v1/agents", "/v1/audit", "/v1/intents?about=remembered", "/v1/intents?about=erased"}
	for _, view := range ask[intent.Page[intent.View]](s, operator, "/v1/intents?limit=1000", "").Items {
		paths = append(paths, "/v1/intents/"+view.ID+"/explain")
	}
	for _, p := range story {
		if p.route() == "/v1/plans" {
			paths = append(paths, "/v1/plans/"+p.id)
		}
	}
	for _, path := range slices.Sorted(slices.Values(paths)) {
		all = append(all, answer{path, ask[any](s, operator, path, "")})
	}
	return all
}

func jsonLines[T any](t *testing.T, items []T) string {
	var out strings.Builder
	for _, item := range items {
		must.NoError(t, json.NewEncoder(&out).Encode(item))
	}
	return out.String()
}
