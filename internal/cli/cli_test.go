package cli

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/semelhq/semel/internal/config"
	"github.com/semelhq/semel/internal/dev/servertest"
	"github.com/semelhq/semel/internal/dev/testsite"
	"github.com/semelhq/semel/internal/dev/teststack"
	"github.com/semelhq/semel/internal/server"
)

func TestMain(m *testing.M) { teststack.Main(m) }

const testConfig = `
agents: {bot: {token: token-of-bot, tools: ["*"]}}
operators:
  sam: {token: token-of-sam, roles: [finance]}
  kim: {token: token-of-kim, roles: [support]}
tools:
  pay:
    http: {url: %[1]q}
    retry: {attempts: 1}
    approval: {when: "args.?amount.orValue(0) == 999", role: finance}
    owner: {role: finance}
    undo: {tool: unpay, args: {order: "undo-{{ args.order }}"}, automatic_when: "true"}
  unpay: {http: {url: %[1]q}, owner: {role: finance}}
  lined: {http: {url: %[1]q}, owner: {role: finance, review_within: 1ms}, order_by: "1", breaker: {after: 1, probe: 5m}}
  asked:
    http: {url: %[1]q}
    lookup: {http: {method: POST, url: %[1]q, body: {order: lookup}}, found: "true", every: 10ms, escalate_after: 1ms}
    owner: {role: finance}
`

// A world is a real executor, and the provider that it calls.
type world struct {
	*testing.T
	*testsite.Site
	url string
}

func newWorld(t *testing.T) *world {
	t.Parallel()
	w := &world{T: t, Site: testsite.New(t, teststack.Shared(t))}
	cfg := servertest.Config(t, w.Stack, fmt.Sprintf(testConfig, w.Provider.URL()))
	w.url = servertest.Start(t, cfg, server.Options{})
	return w
}

type result struct {
	t              *testing.T
	args           []string
	code           int
	stdout, stderr string
}

func run(t *testing.T, stdin string, args ...string) result {
	var stdout, stderr strings.Builder
	code := Run(t.Context(), args, strings.NewReader(stdin), &stdout, &stderr)
	return result{t, args, code, stdout.String(), stderr.String()}
}

func (w *world) as(who, stdin string, args ...string) result {
	return run(w.T, stdin, append(args, "--url", w.url, "--token", "token-of-"+who)...)
}

func (w *world) submit(text string, flags ...string) result {
	return w.as("bot", text, append([]string{"submit", "--wait", "1m"}, flags...)...)
}

func (w *world) sam(line string, more ...string) result {
	return w.as("sam", "", append(strings.Fields(line), more...)...)
}

func (w *world) caseOf(id string) string {
	w.Helper()
	return strings.TrimSpace(w.sam("case list --ids --subject", id).is(0, "case-").stdout)
}

func (w *world) effects(want map[string]int) {
	w.Helper()
	for order, n := range want {
		if got := w.Provider.Effects(order); got != n {
			w.Errorf("%s had %d effects, want %d", order, got, n)
		}
	}
}

// is checks the exit code, and that the output has each of these, whatever its spacing.
func (r result) is(code int, want ...string) result {
	r.t.Helper()
	all := r.stdout + r.stderr
	r.t.Logf("$ semel %s\n%s", strings.Join(r.args, " "), all)
	if r.code != code {
		r.t.Fatalf("exit code %d, want %d", r.code, code)
	}
	for _, text := range want {
		if !strings.Contains(strings.Join(strings.Fields(all), " "), text) {
			r.t.Fatalf("the output lacks %q", text)
		}
	}
	return r
}

func decode[T any](r result) (value T) {
	r.t.Helper()
	if err := json.Unmarshal([]byte(r.stdout), &value); err != nil {
		r.t.Fatalf("%v in %s", err, r.stdout)
	}
	return value
}

func pay(id string, amount int) string {
	return fmt.Sprintf(`{"id": %q, "tool": "pay", "args": {"order": %[1]q, "amount": %d}}`+"\n", id, amount)
}

func tempFile(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestMistakesOfUsage(t *testing.T) {
	w := newWorld(t)
	run(t, "", "sumbit").is(2, "did you mean `semel submit`")
	run(t, "", "case", "aprove").is(2, "semel case approve")
	for line, want := range map[string]string{
		"intent list --state done":                           "use one of held",
		"intent list --since yesterday":                      "how long ago",
		"intent show":                                        "exactly one",
		"submit --wait 30":                                   "with its unit",
		"case approve x":                                     `"note"`,
		"case resolve x --note n":                            "either --happened or",
		"case resolve x --note n --happened --retry":         "--retry goes only",
		"case resolve x --note n --happened --result {":      "not JSON",
		"case resolve x y --note n --happened --reference r": "one case",
		"dead replay --note n --yes":                         "nothing is selected",
		"dead discard --tool= --all --note n --yes":          "blank",
		"dead replay --all --note n":                         "--yes",
		"dead replay --all --yes":                            "--note",
		"dead replay --all --dry-run --force":                "only with ids",
		"dead replay --all --dry-run --limit 0":              "1 or more",
		"dead replay --all --dry-run --rate 0":               "above 0",
		"intent recover --all --dry-run --new-key":           "unknown flag",
		"dead import --stream S --not-executed":              "--note",
	} {
		if r := w.sam(line).is(2, want); r.stdout != "" {
			t.Errorf("%s wrote data: %s", line, r.stdout)
		}
	}
	w.as("nobody", "", "tool", "list").is(1, "SEMEL_TOKEN")
}

func TestCompletion(t *testing.T) {
	w := newWorld(t)
	run(t, "", "completion", "bash").is(0, "__complete")
	run(t, "", "__complete", "intent", "list", "--state", "").is(0, "unknown", "succeeded")
	run(t, "", "__complete", "dead", "replay", "--url", w.url, "--token", "token-of-sam", "--tool", "").is(0, "pay unpay")
}

func TestCheck(t *testing.T) {
	t.Parallel()
	good := tempFile(t, "\ufefftools:\r\n  pay:\r\n    http: {url: 'https://pay.example'}\r\n")
	run(t, "", "check", good).is(0, "never sent again", "warning: pay: it has no key and no lookup")
	if report := decode[checkReport](run(t, "", "check", "--json", "-c", good).is(0)); !report.Valid || len(report.Tools[0].Warnings) == 0 {
		t.Errorf("the report is %+v", report)
	}
	run(t, "", "check", "--json", tempFile(t, "\ntols: {}")).is(1, `"valid":false`, ":2", "tools")
}

func TestDevLeavesOutOnlyUnsetServers(t *testing.T) {
	t.Parallel()
	load := func(text string) (*config.Config, error) { return (&app{config: tempFile(t, text)}).loadLocalConfig() }
	cfg, err := load(`{"database": {"url": "${SEMEL_UNSET}", "max_conns": 3}, "nats": "${SEMEL_UNSET}"}`)
	if err != nil || cfg.Database.URL != "" || cfg.NATS.URL != "" || cfg.Database.MaxConns != 3 {
		t.Errorf("got %+v, %v", cfg, err)
	}
	if cfg, err = load("database: ${SEMEL_UNSET}\nnats: nats://given.example"); err != nil || cfg.NATS.URL != "nats://given.example" {
		t.Errorf("got %+v, %v", cfg, err)
	}
	if _, err = load("database: ${SEMEL_UNSET}\nnamespace: ${SEMEL_UNSET}"); err == nil || !strings.Contains(err.Error(), ":2") || strings.Contains(err.Error(), "database") {
		t.Errorf("got %v, want an error for line 2 alone", err)
	}
}
