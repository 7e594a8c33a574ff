package config

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/tool"
)

const call = `http: {url: "https://pay.example/"}`

func parse(t *testing.T, text string) *Config {
	t.Helper()
	c, err := Parse("semel.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func payTool(t *testing.T, more string) *tool.Tool {
	t.Helper()
	return parse(t, "tools: {pay: {"+call+", "+more+"}}").Tools["pay"]
}

func callWith(args string) intent.Call { return intent.Call{Args: intent.NewArgs([]byte(args))} }

func TestDefaults(t *testing.T) {
	t.Parallel()
	c := parse(t, "tools: {pay: {"+call+"}}")
	must.DeepEqual(t, []any{c.Database, c.NATS, c.Namespace, c.Listen, c.Slots, c.Agents == nil}, []any{Database{"", 10, true}, NATS{}, "semel", "127.0.0.1:8470", 256, true})
	must.DeepEqual(t, c.Tools["pay"], tool.New("pay", c.Tools["pay"].Driver))
	must.DeepEqual(t, parse(t, "agents:\n").Agents, map[string]Agent{})
}

func TestSettings(t *testing.T) {
	t.Setenv("SLOTS", "8")
	t.Setenv("KEPT", "1d12h")
	t.Setenv("TOKEN", "a-token-${SLOTS}-#0123456789")
	c := parse(t, `
x-base: &base {timeout: 5s, effect: idempotent, `+call+`}
database: {url: "postgres://u:p%40ssword1@db/x?sslpassword=password2", max_conns: 3, migrate: false}
nats: nats://a:password3@n1, nats://password4@n2
slots: ${SLOTS}
public_url: https://semel.example/
agents: {bot: {token: ["${TOKEN}", second-token-0123456789], tools: [pay, pya]}, quiet: {tools: "*"}}
notify: [{events: "semel.intent.*", agent: bot, webhook: {url: "https://h.example", secret: whsec_password55}}]
tools:
  pay:
    <<: *base
    effect: write
    idempotency: {header: K, retention: "${KEPT}"}
    retry: {attempts: 2, after_lookup: 0}
    lookup: {`+call+`, found: true, absent: false, settles_within: 2m}
`)
	must.DeepEqual(t, []any{c.Database.MaxConns, c.Database.Migrate, c.Slots, c.PublicURL}, []any{3, false, 8, "https://semel.example"})
	must.DeepEqual(t, c.Agents, map[string]Agent{"bot": {Tokens: []string{os.Getenv("TOKEN"), "second-token-0123456789"}, Tools: []string{"pay", "pya"}}, "quiet": {Tools: []string{"*"}}})
	must.DeepEqual(t, c.Notify, []Notify{{Events: []string{"semel.intent.*"}, Agent: "bot", Webhook: &Webhook{"https://h.example", "whsec_password55"}}})
	must.DeepEqual(t, c.Warnings, []string{`semel.yaml:7: agents.bot.tools[2]: this file declares no tool "pya"; did you mean "pay"?`})
	must.DeepEqual(t, c.Tools["pay"].Contract, classifier.Contract{
		Terms:   classifier.Terms{Effect: classifier.Write, Retention: 36 * time.Hour, SettlesWithin: 2 * time.Minute},
		Timeout: 5 * time.Second, Retry: classifier.Retry{Attempts: 2, Initial: 500 * time.Millisecond, Max: time.Minute},
		Lookup: &classifier.Lookup{Every: 2 * time.Second, EscalateAfter: time.Minute},
	})
	for _, secret := range []string{"p@ssword1", "password2", "password3", "password4", "password55", os.Getenv("TOKEN")} {
		must.DeepEqual(t, c.Secrets.Scrub(secret), tool.Redacted)
	}
}

func TestJSON(t *testing.T) {
	t.Parallel()
	c := parse(t, "\ufeff{\r\n\t\"tools\": {\"pay\": {\"description\": \"\\ud83d\\ude00\\/\", \"http\": {\"url\": \"https://pay.example\"}}}}")
	must.DeepEqual(t, c.Tools["pay"].Description, "😀/")
}

func TestPolicy(t *testing.T) {
	t.Parallel()
	p := payTool(t, `approval: {when: args.n > 10000, role: boss}, owner: {role: finance, escalate_to: admin, operate: oncall},
		same_effect: {key: "args.?order", group: g, scope: run, within: 2d, repeat: approval, ignore: [note, toolCallId, _meta, "Reply To"]},
		undo: {tool: pay, args: {id: "{{ result.id }}"}, automatic_when: args.n < 5}`).Policy
	must.DeepEqual(t, p.Owner, tool.Owner{Role: "finance", ReviewWithin: 4 * time.Hour, EscalateTo: "admin", Operate: "oncall"})
	must.DeepEqual(t, []any{p.Approval.Role, p.Approval.ValidFor, p.Twins.Group, p.Twins.PerRun, p.Twins.Within, p.Twins.RepeatNeedsApproval}, []any{"boss", day, "g", true, 2 * day, true})
	must.DeepEqual(t, p.Twins.Ignore, []string{"note", "toolCallId", "_meta", "Reply To"})
	show := func(value any, err error) string {
		return strings.TrimSpace(fmt.Sprintf("%s %v", fmt.Sprint(value), err != nil))
	}
	text := func(raw []byte, err error) string { return show(string(raw), err) }
	must.DeepEqual(t, []string{
		show(p.Approval.When(callWith(`{"n":1e40}`))), show(p.Approval.When(callWith(`{"n":"20000"}`))), show(p.Undo.Automatic(callWith(`{"n":4.5}`), nil)),
		text(p.Twins.Key(callWith(`{"order":7}`))), text(p.Twins.Key(callWith(`{}`))), text(p.Twins.Key(callWith(`{"order":null}`))),
		text(p.Undo.Args(callWith(`{}`), []byte(`{"id":1.10}`))), text(p.Undo.Args(callWith(`{}`), []byte(`{"id":"a[redacted]"}`))), text(p.Undo.Args(callWith(`{}`), nil)),
	}, []string{"true false", "false true", "true false", "7 false", "false", "false", `{"id":1.10} false`, "true", "true"})

	p = payTool(t, "same_effect: false, approval: {}, undo: {tool: pay}").Policy
	must.DeepEqual(t, []any{p.Twins.Off, p.Approval.When == nil, p.Undo.Automatic == nil, text(p.Undo.Args(callWith(`{"a":1}`), nil))}, []any{true, true, true, "{} false"})
}

func TestANullThatATemplateTakesForAbsentNeedsItsApproval(t *testing.T) {
	t.Parallel()
	const args = `{"env": null, "note": null, "lines": [{"cap": null}], "n": 1}`
	for when, want := range map[string]bool{
		`args.?env.orValue("prod") == "prod"`:                      true,
		`args.?env.orValue("prod") == "prod" && args.note == null`: true,
		`!has(args.env)`:                      true,
		`!("env" in args)`:                    true,
		`args.lines.exists(l, !has(l.cap))`:   true,
		`has(args.env)`:                       true,
		`args.?env.orValue("test") == "prod"`: false,
		`has(args.note) && args.note != null`: false,
		`args.note != null || args.n > 1`:     false,
	} {
		needed, err := payTool(t, "approval: {when: '"+when+"'}").Policy.Approval.When(callWith(args))
		must.Equal(t, when, needed || err != nil, want)
	}
}

func TestInput(t *testing.T) {
	t.Parallel()
	validate := payTool(t, `input: {type: object, required: [n], additionalProperties: false,
		properties: {n: {type: integer, maximum: 9007199254740992, multipleOf: 2}, list: {items: {type: string}}}}`).Policy.Validate
	for args, want := range map[string]string{
		`{"n":2.0}`: "<nil>", `{}`: "'n'", `{"n":"ten"}`: "args.n: got string", `{"n":9007199254740994}`: "args.n", `{"n":2,"x":1}`: "'x'",
		`{"n":1e999999999}`: "args.n: a number of more", `{"n":2,"list":[1e-999999999]}`: "args.list.0: a number", `{"n":1e999}`: "args.n",
		`{"n":` + strings.Repeat("7", 100_000) + `}`: "a number of more", `{"n":2,"list":[1` + strings.Repeat(",1", 5000) + `]}`: "and 4996 more",
	} {
		if got := fmt.Sprint(validate(intent.NewArgs([]byte(args)))); !strings.Contains(got, want) || len(got) > 2000 {
			t.Errorf("%.40s: %.2000s; want %q", args, got, want)
		}
	}
}

func TestDescribe(t *testing.T) {
	t.Parallel()
	const settled = "owner: {role: admin}, same_effect: false, "
	for more, want := range map[string][]string{
		"timeout: 1s":  {"never sent again", "no key and no lookup", "no owner", "no same_effect"},
		"effect: read": {"only reads"},
		settled + "idempotency: {header: K, retention: 7d}":                            {"keeps for 7d"},
		settled + "idempotency: {header: K, retention: 10s}":                           {"never sent again", "outlast"},
		settled + "approval: {role: boss}, lookup: {" + call + ", found: has(args.x)}": {"proves nothing", "role boss"},
	} {
		c := parse(t, "operators: {o: {token: t, roles: admin}}\ntools: {pay: {"+call+", "+more+"}}")
		guarantee, warnings := c.Describe(c.Tools["pay"])
		if got := append([]string{guarantee}, warnings...); !slices.EqualFunc(got, want, strings.Contains) {
			t.Errorf("%s: %q, want %q", more, got, want)
		}
	}
}
