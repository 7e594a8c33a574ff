package config

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/semelhq/semel/internal/config/preset"
	"github.com/semelhq/semel/internal/dev/must"
)

// Nothing here calls a tool.

func expandText(t *testing.T, text string) (string, int) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "semel.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	expanded, hidden, err := Expand(path)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := Parse(path, expanded); err != nil {
		t.Fatalf("%v in\n%s", err, expanded)
	}
	return string(expanded), hidden
}

func holds(t *testing.T, text string, want bool, pieces ...string) {
	t.Helper()
	for _, piece := range pieces {
		if strings.Contains(strings.Join(strings.Fields(text), " "), piece) != want {
			t.Errorf("has %q: %t, in\n%s", piece, !want, text)
		}
	}
}

func TestPresetErrors(t *testing.T) {
	t.Parallel()
	const slack = "preset: slack.message\n    with:\n      "
	for text, want := range map[string]string{
		"preset: stripe.refunds":                                 `3: tools.t.preset: there is no preset "stripe.refunds"; did you mean "stripe.refund"?`,
		"preset: ../preset.go":                                   `3: tools.t.preset: there is no preset "../preset.go"; use one of: github.issue,`,
		"preset: slack.message":                                  "3: tools.t.with.key: is missing; give a bot token",
		"preset: slack.message\n    with: k":                     "4: tools.t.with: must be a mapping",
		"with: {key: k}":                                         "3: tools.t.with: gives a preset its parameters",
		slack + "key: k\n      base_uri: x":                      `6: tools.t.with: unknown key "base_uri"; did you mean "base_url"?`,
		slack + "key: ''":                                        "5: tools.t.with.key: is empty",
		slack + "key: [a]":                                       "5: tools.t.with.key: must be a single value",
		slack + "key: ${SEMEL_UNSET}":                            "5: tools.t.with.key: the environment variable SEMEL_UNSET is not set",
		slack + "key: '{{ args.key }}'":                          "5: tools.t.with.key: is plain text",
		slack + `key: "a\rb"`:                                    "5: tools.t.http.headers.Authorization:",
		slack + "key: k\n      base_url: localhost":              "6: tools.t.with.base_url: must be a URL",
		slack + "key: k\n      base_url: http://x/?a":            "6: tools.t.with.base_url: cannot have",
		slack + "key: k\n    lookup: {evry: 1s}":                 `6: tools.t.lookup: unknown key "evry"`,
		"preset: stripe.refund\n    with: {key: k, by: charges}": `4: tools.t.with.by: cannot be "charges"; did you mean "charge"?`,
		"preset: github.issue\n    with: {key: k, repo: a/..}":   "4: tools.t.with.repo: has the wrong form; give the repository as OWNER/NAME",
	} {
		_, err := Parse("f", []byte("tools:\n  t:\n    "+text))
		if err == nil || !strings.HasPrefix(err.Error(), "f:"+want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%s:\n%v\nwant only %s", text, err, want)
		}
	}
}

func TestOwnKeysOverrideAPreset(t *testing.T) {
	t.Parallel()
	const text = `
tools:
  pay:
    preset: stripe.refund
    with: {key: k, base_url: "http://127.0.0.1:1/mock/"}
    input: {required: [charge, amount], properties: {amount: {maximum: 100}, reason: null, payment_intent: null}, oneOf: null}
    http: {headers: {authorization: "Bearer {{ intent.agent }}", Stripe-Account: acct_1}}
    idempotency: {retention: 1h}
    classify: {when: response.status == 418, verdict: transient}
    same_effect: false
  plain: {preset: stripe.refund, with: {key: k}}
`
	c := parse(t, text)
	pay, plain := c.Tools["pay"], c.Tools["plain"]
	must.DeepEqual(t, []any{pay.Contract.Retention, pay.Policy.Twins.Off, plain.Contract.Retention, plain.Policy.Twins.Off}, []any{time.Hour, true, 24 * time.Hour, false})
	for args, valid := range map[string]bool{
		`{"charge": "c", "amount": 100}`: true, `{"charge": "c", "amount": 101}`: false, `{"charge": "c", "amount": 0}`: false,
		`{"charge": "c"}`: false, `{"charge": "c", "amount": 1, "reason": "duplicate"}`: false,
	} {
		must.DeepEqual(t, []any{args, pay.Policy.Validate(callWith(args).Args) == nil}, []any{args, valid})
	}
	expanded, _ := expandText(t, text)
	holds(t, expanded, true, "url: http://127.0.0.1:1/mock/v1/refunds headers: authorization: Bearer {{ intent.agent }} Stripe-Account: acct_1 encoding: form",
		"classify: - when: response.status == 418 verdict: transient - when: response.status == 200", "header: Idempotency-Key retention: 1h")

	moved := parse(t, "tools: {pay: {preset: stripe.refund, with: {key: k}, "+call+"}}")
	holds(t, strings.Join(moved.Warnings, "\n"), true, "does not move the preset's lookup")
}

func TestWhatIsBroughtIntoAPresetStaysText(t *testing.T) {
	t.Setenv("KEY", "key-{{ nope }}-${NOPE}-$(from)")
	t.Setenv("FROM", "{{ nope }}@example.com")
	const text = `tools: {mail: {preset: resend.email, with: {key: "${KEY}", from: "$(key) $${X} ${FROM}"}}}`
	must.DeepEqual(t, parse(t, text).Secrets.Holds(os.Getenv("KEY")), true)
	expanded, hidden := expandText(t, text)
	holds(t, expanded, true, "Authorization: Bearer ${KEY}", "from: $(key) $${X} ${FROM}")
	holds(t, expanded, false, "nope", "preset:", "with:")
	must.DeepEqual(t, hidden, 0)
}

func TestExpandHidesSecretsThatAreWrittenOut(t *testing.T) {
	t.Setenv("WHO", "app")
	expanded, hidden := expandText(t, `
x-spare: s3c-spare
database: postgres://${WHO}:postgres@db/app?sslpassword=s3c1
nats: nats://u:s3c2@n1, nats://s3c3@n2
agents: {bot: {token: [s3c4, 40404], tools: ["*"]}}
operators: {sam: {token: s3c-long-token, roles: admin}}
notify:
  - {events: ["*"], slack: "https://hooks.example/s3c6"}
  - {events: ["*"], webhook: {url: "https://u:s3c7@hook.example/", secret: s3c8}}
tools:
  sms: {preset: twilio.sms, with: {account_sid: AC1, key: s3c9, from: "+1"}, description: Not s3c-long-token.}
  post: {preset: slack.message, with: {key: s3c10}, http: {headers: {X-Api-Key: s3c11}, body: {token: kept, n: "1e999", m: 1e999, "<<": "!"}}}
`)
	holds(t, expanded, false, "s3c", "40404", ":postgres@")
	holds(t, expanded, true, "database: postgres://${WHO}:redacted-", "Authorization: Bearer redacted-", "token: kept", `"1e999" m: 1e999 "<<": '!'`)
	if hidden < 13 {
		t.Errorf("%d secrets were hidden", hidden)
	}
}

func TestEveryPresetExpandsToItself(t *testing.T) {
	page, err := os.ReadFile("../../docs/presets.md")
	if err != nil {
		t.Fatal(err)
	}
	values := map[string]string{"key": "a-secret-key", "from": "a@example.com", "repo": "a/b", "account_sid": "AC1"}
	for _, name := range preset.Names() {
		text := "tools:\n  t:\n    preset: " + name + "\n    with:\n"
		for _, p := range preset.Find(name).Parameters {
			if p.IsRequired() {
				t.Setenv(p.Variable, values[p.Name])
				text += "      " + p.Name + ": ${" + p.Variable + "}\n"
			}
			holds(t, string(page), true, "`"+p.Name+"`")
		}
		c := parse(t, text)
		must.DeepEqual(t, []any{name, len(c.Warnings), c.Tools["t"].Contract.SettlesWithin, c.Secrets.Holds(values["key"])}, []any{name, 0, time.Duration(0), true})
		once, _ := expandText(t, text)
		twice, _ := expandText(t, once)
		must.DeepEqual(t, twice, once)
		must.DeepEqual(t, parse(t, once).Tools["t"].Contract, c.Tools["t"].Contract)
		holds(t, once, false, values["key"], "$(")
		holds(t, string(page), true, "### "+name)
	}
	for _, sample := range regexp.MustCompile("(?s)```yaml\r?\n(.*?)```").FindAllSubmatch(page, -1) {
		must.DeepEqual(t, len(parse(t, string(sample[1])).Warnings), 0)
	}
}
