package config

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
)

func refused(t *testing.T, text, want string) {
	t.Helper()
	if _, err := Parse("semel.yaml", []byte(text)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
		t.Errorf("%.200s\n got %v\nwant one error with %q", text, err, want)
	}
}

func TestBadTools(t *testing.T) {
	t.Parallel()
	const key, lookup = ", idempotency: {header: K, retention: 1h}", ", lookup: {" + call
	for declaration, want := range map[string]string{
		call + ", timout: 1s":                                                       `tools.pay: unknown key "timout"; did you mean "timeout"?`,
		call + ", idempotency: {header: K}":                                         "retention: is missing",
		call + ", idempotency: {retention: 1h}":                                     "never reach the provider",
		call + ", idempotency: true":                                                "must be a mapping",
		call + ", classify: [{when: true, verdict: pending}]":                       "only a lookup",
		call + ", classify: [{when: true, verdict: failed}]":                        "cannot be",
		call + ", classify: [{verdict: semantic}]":                                  "when: is missing",
		call + ", classify: [{when: true, verdict: fatal, conclusive: true}]":       "no key",
		call + key + ", classify: {when: true, verdict: unknown, conclusive: y}":    "true or false",
		call + key + ", classify: {when: true, verdict: unknown, conclusive: true}": "only with a refusal",
		call + lookup + "}":                                                         "found: is missing",
		call + lookup + ", found: true}, result: response.body":                     "lookup.result: is missing",
		call + ", lookup: {found: true}":                                            "lookup.http: is missing",
		call + ", timeout: 0s":                                                      "longer than zero",
		call + ", timeout: -1d":                                                     "longer than zero",
		call + ", timeout: 61m":                                                     "at most 1h,",
		call + ", timeout: 99999999999999999999d":                                   "at most 1h,",
		call + ", timeout: 30":                                                      "its unit",
		call + ", retry: {attempts: 101}":                                           "from 1 to 100",
		call + ", approval: {when: response.status == 1}":                           `"response" exists here`,
		call + ", approval: null":                                                   "has no value",
		call + ", same_effect: true":                                                "must be false",
		call + ", same_effect: {ignore: [note, null]}":                              "ignore[2]",
		call + ", same_effect: {ignore: [[note]]}":                                  "ignore[1]",
		call + ", undo: {tool: pya}":                                                `did you mean "pay"`,
		call + ", input: {type: objct}":                                             "not a valid JSON Schema",
		call + ", input: {$ref: other.json}":                                        "none is ever loaded",
		call + ", input: {maximum: 1e999999}":                                       "digits",
		"description: x":                                                            "give it http",
		`http: {url: "https://{{ args.h }}/"}`:                                      "scheme, host or port",
		`http: {url: "https://a.example{{ args.h }}"}`:                              "scheme, host or port",
		`http: {url: "https://a.example:{{ args.h }}/"}`:                            "scheme, host or port",
		`http: {url: "{{ args.url }}"}`:                                             "scheme, host or port",
		`http: {url: "a.example/x"}`:                                                "must begin with",
		`http: {url: ""}`:                                                           "must begin with",
		`http: {url: "https://a.example/{{ args.x"}`:                                "no }}",
		`http: {url: "https://a.example/{{ reference }}"}`:                          `"reference" exists here`,
		`http: {url: "https://a", headers: {Host: "{{ args.h }}"}}`:                 "fixed host",
		`http: {url: "https://a", headers: {Content-Length: 1}}`:                    "belongs to the connection",
		`http: {url: "https://a", headers: {a: 1, A: 2}}`:                           "repeated",
		`http: {url: "https://a", headers: {k: fixed}}` + key:                       "must hold {{ key }}",
		`http: {url: "https://a", headers: {a: {{ key }}}}`:                         "put quotes",
		`http: {url: "https://a", encoding: none, body: {}}`:                        "never be sent",
		`http: {url: "https://a", body: {zip: 01234}}`:                              "text or a number",
	} {
		refused(t, "tools: {pay: {"+declaration+"}}", want)
	}
}

func TestBadFiles(t *testing.T) {
	t.Parallel()
	const lookup = "tools:\n  pay:\n    " + call + "\n    lookup:\n      " + call + "\n      found: true\n      absent: "
	laughs := "x-0: &a0 [x, x]\n"
	for i := 1; i < 40; i++ {
		laughs += fmt.Sprintf("x-%d: &a%d [*a%d, *a%[3]d]\n", i, i, i-1)
	}
	for text, want := range map[string]string{
		"# nothing\n":                          "is empty",
		"```yaml\nslots: 1\n```":               "remove the ```",
		"{\n// why\n\"slots\": 1}":             "with #",
		"slots:\u00a01\nlisten: x":             "no-break space",
		"[1]":                                  "must be a mapping",
		"slots: 1\n\nslots: 2":                 `:3: the key "slots" is repeated (first on line 1)`,
		"{\"slots\": 1,\n\"slots\": 2}":        `:2: the key "slots" is repeated`,
		"slots: 1\n---\nslots: 2":              "second YAML document",
		"tools:\n\tpay: {}":                    "not tabs",
		"slots: 1\nagents: {a: {tools: [*x]}}": ":2: this is not YAML",
		"agents: {a: {token: ${T}}}":           `put quotes around "${…}"`,
		"x-a: &a [*a]":                         "alias",
		laughs:                                 "aliases spelled out",
		lookup + "!response.body.has_more":     `:7: YAML takes a leading "!"`,
		lookup + "! response.body.has_more":    `:7: YAML takes a leading "!"`,
		"namespace: pg_x":                      "not with pg_",
		"namespace: Semel":                     "lower-case",
		"listen: 8470":                         "a host and a port",
		"database: mysql://x":                  "PostgreSQL URL",
		"slots: ${SEMEL_TEST_UNSET}":           "SEMEL_TEST_UNSET is not set",
		"slots: ${file:no-such-file}":          "cannot be read",
		"agents: {a.b: {}}":                    "cannot name an agent",
		`agents: {a: {token: ""}}`:             "is empty",
		"operators: {o: {roles: [a]}}":         "token: is missing",
		"notify: [{events: [semel.x]}]":        "exactly one of",
		"agents: {a: {token: t}}\noperators: {o: {token: t}}": "also that of agents.a",
	} {
		refused(t, text, want)
	}
}

func TestEveryProblemIsToldAndNoSecretIs(t *testing.T) {
	t.Setenv("S", "hu sh\n")
	_, err := Parse("semel.yaml", []byte(`slots: ${S}
database: ${S}
namespace: ${S}
agents: {a: {token: "${S}"}}
tools:
  pay:
    timeout: ${S}
    effect: ${S}
    result: ${S}
    http:
      url: https://u:${S}@pay.example
      headers: {A: "${S}"}
      body: "{{ '${S}' }}"
`))
	var lines []string
	for line := range strings.Lines(fmt.Sprint(err)) {
		lines = append(lines, strings.Split(line, ":")[1])
	}
	if strings.Join(lines, " ") != "1 2 3 4 7 8 9 11 12 13" || strings.Contains(err.Error(), "hu sh") {
		t.Error(err)
	}
}

func TestNoShapeOfValuePanics(t *testing.T) {
	t.Parallel()
	const sample = `{database: {url: _, max_conns: _}, nats: _, namespace: _, listen: _, public_url: _,
		agents: {a: {token: _, tools: _}, b: _}, operators: {o: {token: _, roles: _}}, notify: [_, {events: _, slack: _, webhook: {url: _, secret: _}}],
		tools: {a: _, b: {http: _, lookup: _, input: _, same_effect: _, undo: _, classify: _, idempotency: _}, c: {effect: _, result: _, input: {properties: _},
		http: {url: _, method: _, headers: {a: _}, body: _, encoding: _}, idempotency: {header: _, retention: _}, classify: [{when: _, verdict: _, conclusive: _}],
		lookup: {http: {url: _, headers: _}, found: _}, undo: {tool: _, args: _}, approval: {when: _}, same_effect: {key: _, scope: _, ignore: _}}}}`
	for _, shape := range []string{"null", `""`, "0", "true", "[]", "[null]", "[[x]]", "{}", "{a: b}", `"{{"`, `"${"`, `"{{ args }}"`, "!x y", "0x1"} {
		text := regexp.MustCompile(`\b_\b`).ReplaceAllLiteralString(sample, shape)
		if _, err := Parse("semel.yaml", []byte(text)); err == nil || strings.Contains(err.Error(), "not YAML") {
			t.Errorf("%s: %v", shape, err)
		}
	}
}
