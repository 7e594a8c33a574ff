package intent_test

import (
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/semelhq/semel/intent"
)

// with is the least intent, and these members.
func with(members string) string { return `{"id":"a","tool":"t",` + members + `}` }

// nested is an object of this depth.
func nested(depth int) string {
	return `{"a":` + strings.Repeat("[", depth-1) + strings.Repeat("]", depth-1) + `}`
}

func quoted(text string) string {
	encoded, _ := json.Marshal(text) // a string always encodes
	return string(encoded)
}

func parse(t *testing.T, message string) intent.Submission {
	t.Helper()
	s, err := intent.Parse([]byte(message))
	if err != nil {
		t.Fatalf("%.200q is refused: %v", message, err)
	}
	return s
}

// A refusal is a message, and what its error must say.
type refusal struct{ name, message, cause string }

func checkRefusals(t *testing.T, refusals []refusal) {
	t.Helper()
	for _, r := range refusals {
		s, err := intent.Parse([]byte(r.message))
		if err == nil || !strings.Contains(err.Error(), r.cause) {
			t.Errorf("%s: got %v, want %q", r.name, err, r.cause)
		}
		if !reflect.DeepEqual(s, intent.Submission{}) {
			t.Errorf("%s: a refusal came with %+v", r.name, s)
		}
	}
}

const fullIntent = `{"id": "refund-1", "tool": "refund", "args": {"amount": 1500}, "run": "ticket-881", "reason": "item\nreturned",
	"repeat_of": "order~refund~2", "not_before": "2030-01-31T10:00:00+01:00", "expires_at": "2030-02-01t09:00:00.5z"}`

func TestEveryFieldIsRead(t *testing.T) {
	t.Parallel()
	want := intent.Submission{Raw: []byte(fullIntent), Intent: &intent.Intent{
		ID: "refund-1", Tool: "refund", Args: []byte(`{"amount": 1500}`), Run: "ticket-881", Reason: "item\nreturned", RepeatOf: "order~refund~2",
		NotBefore: time.Date(2030, 1, 31, 9, 0, 0, 0, time.UTC), ExpiresAt: time.Date(2030, 2, 1, 9, 0, 0, 5e8, time.UTC),
	}}
	if got := parse(t, fullIntent); !reflect.DeepEqual(got, want) || got.ID() != "refund-1" {
		t.Errorf("got %+v, want %+v", got.Intent, want.Intent)
	}
}

var leastSpellings = map[string]string{
	"bare":            `{"id":"a","tool":"t"}`,
	"reordered":       `{"tool":"t","id":"a"}`,
	"escaped":         `{"\u0069d":"\u0061","tool":"t"}`,
	"byte-order mark": "\ufeff" + `{"id":"a","tool":"t"}`,
	"CRLF and tabs":   "\r\n\r\n{\r\n\t\"id\" : \"a\" ,\r\n\t\"tool\":\"t\"\r\n}\r\n\r\n",
	"nulls":           with(`"args":null,"run":null,"reason":null,"repeat_of":null,"not_before":null,"expires_at":null`),
	"empty args":      with(`"args":{}`),
	"args of no text": with(`"args":""`),
	"args as text":    with(`"args":" {}\n"`),
}

func TestSpellingsOfTheLeastIntent(t *testing.T) {
	t.Parallel()
	want := &intent.Intent{ID: "a", Tool: "t", Args: []byte("{}")}
	for name, message := range leastSpellings {
		if got := parse(t, message); !reflect.DeepEqual(got.Intent, want) || got.Plan != nil || string(got.Raw) != message {
			t.Errorf("%s: got %+v", name, got.Intent)
		}
	}
}

func TestArgsAreKeptAsWritten(t *testing.T) {
	t.Parallel()
	const args = `{ "n": [9007199254740993, 1.50, -0, 1E+131071], "nul": "\u0000", "s": "\ud83d\ude00\/\"\\\b\f\n\r\té�", "N": [true, false, null, {}] }`
	want := map[string]any{
		"n":   []any{json.Number("9007199254740993"), json.Number("1.50"), json.Number("-0"), json.Number("1E+131071")},
		"nul": "\x00", "s": "😀/\"\\\b\f\n\r\té\ufffd", "N": []any{true, false, nil, map[string]any{}},
	}
	for _, spelling := range []string{args, quoted(args)} {
		got := intent.NewArgs(parse(t, with(`"args":`+spelling)).Intent.Args)
		if string(got.Raw()) != args || !reflect.DeepEqual(got.Value(), want) {
			t.Errorf("%s gives %s, which is %#v", spelling, got.Raw(), got.Value())
		}
	}
}

func TestTheDistantPastStillCountsAsGiven(t *testing.T) {
	t.Parallel()
	if at := parse(t, with(`"expires_at":"0001-01-01T00:00:00Z"`)).Intent.ExpiresAt; at.IsZero() || at.Year() > 1970 {
		t.Errorf("it expires at %v", at)
	}
}

var brokenJSON = []refusal{
	{"nothing", "", "is empty"},
	{"blank lines", "\ufeff \r\n", "is empty"},
	{"an array", `[{"id":"a","tool":"t"}]`, "needs an object"},
	{"null", `null`, "needs an object"},
	{"a code fence", "```json\n{}\n```", "found '`'"},
	{"cut after a value", `{"id":"a"`, "the JSON stops"},
	{"cut in a string", `{"id":"a`, "a closing quote"},
	{"cut in an escape", `{"id":"a\`, "broken escape"},
	{"two objects", `{"id":"a","tool":"t"}{"id":"b","tool":"t"}`, "more follows"},
	{"a trailing NUL", `{"id":"a","tool":"t"}` + "\x00", "more follows"},
	{"a trailing comma", with(""), "a key in double quotes"},
	{"a trailing comma in an array", with(`"args":{"a":[1,]}`), "needs a value"},
	{"single quotes", `{'id':'a'}`, "a key in double quotes"},
	{"no colon", `{"id" "a"}`, "needs ':'"},
	{"no comma", "{\n\"é\":\"a\" \"tool\":\"t\"}", "line 2, column 9: found '\"' where JSON needs ','"},
	{"NaN", with(`"args":{"a":NaN}`), "needs a value"},
	{"a plus sign", with(`"args":{"a":+1}`), "needs a value"},
	{"a leading zero", with(`"args":{"a":01}`), "found '1'"},
	{"a lone minus", with(`"args":{"a":-}`), "needs a digit"},
	{"no fraction", with(`"args":{"a":1.}`), "needs a digit"},
	{"no exponent", with(`"args":{"a":1e}`), "needs a digit"},
	{"a raw line break", with("\"reason\":\"a\nb\""), `write it as \u000a`},
	{"an unknown escape", with(`"reason":"C:\dir"`), "broken escape"},
	{"a signed escape", with(`"reason":"\u+041"`), "broken escape"},
	{"a repeated field", with(`"id":"a"`), `the key "id" is repeated`},
	{"a repeated key, deep down", with(`"args":{"a":[{"b":1,"b":1}]}`), `the key "b" is repeated`},
	{"a repeated key, escaped", with(`"args":{"b":1,"\u0062":2}`), `the key "b" is repeated`},
	{"Latin-1", with("\"reason\":\"caf\xe9\""), "invalid UTF-8"},
	{"invalid UTF-8 in a key", with("\"args\":{\"\xc0\xaf\":1}"), "invalid UTF-8"},
	{"a surrogate in UTF-8", with("\"reason\":\"\xed\xa0\x80\""), "invalid UTF-8"},
	{"UTF-16LE", "\xff\xfe{\x00}\x00", "UTF-16"},
	{"UTF-16BE", "\xfe\xff\x00{\x00}", "UTF-16"},
	{"a high surrogate", with(`"reason":"\ud83d"`), `lone surrogate \ud83d`},
	{"a low surrogate", with(`"args":{"\ude00":1}`), `lone surrogate \ude00`},
	{"surrogates in reverse", with(`"reason":"\ude00\ud83d"`), `lone surrogate \ude00`},
}

var badFields = []refusal{
	{"no id", `{"tool":"t"}`, `"id" is missing`},
	{"a null id", `{"id":null,"tool":"t"}`, `"id" is missing`},
	{"an empty id", `{"id":"","tool":"t"}`, `"id" is blank`},
	{"a blank id", `{"id":" \u00a0","tool":"t"}`, `"id" is blank`},
	{"a number for an id", `{"id":7,"tool":"t"}`, `"id" must be a string`},
	{"NUL in an id", `{"id":"a\u0000","tool":"t"}`, `"id" holds a control character`},
	{"a C1 control in an id", `{"id":"a\u009b","tool":"t"}`, `"id" holds a control character`},
	{"a tilde in an id", `{"id":"a~undo","tool":"t"}`, `"id" holds "~"`},
	{"no tool", `{"id":"a"}`, `"tool" is missing`},
	{"a blank tool", `{"id":"a","tool":" "}`, `"tool" is blank`},
	{"a blank run", with(`"run":""`), `"run" is blank`},
	{"a line break in a run", with(`"run":"a\nb"`), `"run" holds a control character`},
	{"an object for a reason", with(`"reason":{}`), `"reason" must be a string`},
	{"a blank repeat_of", with(`"repeat_of":""`), `"repeat_of" is blank`},
	{"an unknown field", with(`"arguments":{}`), `unknown field "arguments"`},
	{"an unknown field that is null", with(`"agent":null`), `unknown field "agent"`},
	{"a field in capitals", `{"ID":"a","tool":"t"}`, `unknown field "ID"`},
	{"a plan's field", with(`"on_failure":"undo"`), `unknown field "on_failure"`},
	{"a date alone", with(`"not_before":"2030-01-31"`), `"not_before" is "2030-01-31"; write an RFC 3339 time`},
	{"no zone", with(`"expires_at":"2030-01-31T09:00:00"`), "with its zone"},
	{"no such day", with(`"expires_at":"2030-02-30T09:00:00Z"`), "RFC 3339"},
	{"past the year 9999", with(`"expires_at":"9999-12-31T23:00:00-05:00"`), `"expires_at" is`},
	{"a number for a time", with(`"not_before":1900000000`), `"not_before" must be a string`},
	{"an array for args", with(`"args":[]`), `"args" must be an object`},
	{"false for args", with(`"args":false`), `"args" must be an object`},
	{"text with an array", with(`"args":"[]"`), "exactly one JSON object"},
	{"text with null", with(`"args":"null"`), "exactly one JSON object"},
	{"text quoted twice", with(`"args":` + quoted(quoted("{}"))), "exactly one JSON object"},
	{"text with two objects", with(`"args":"{}{}"`), "more follows"},
	{"text that is cut", with(`"args":` + quoted(`{"a":`)), "the JSON stops"},
	{"text with a repeated key", with(`"args":` + quoted(`{"a":1,"a":2}`)), `the key "a" is repeated`},
	{"text with a lone surrogate", with(`"args":` + quoted(`{"a":"\ud800"}`)), "lone surrogate"},
}

func TestRefusalsNameTheirCause(t *testing.T) {
	t.Parallel()
	checkRefusals(t, brokenJSON)
	checkRefusals(t, badFields)
}

func TestBoundsAreExact(t *testing.T) {
	t.Parallel()
	name := func(n int) string { return quoted(strings.Repeat("😀", n)) } // characters count, and not bytes
	sized := func(n int) string {
		return with(`"reason":"` + strings.Repeat("x", n-len(with(`"reason":""`))) + `"`)
	}
	for _, bound := range []struct {
		most    int
		cause   string
		message func(n int) string
	}{
		{512 << 10, "larger than 512 KiB", sized},
		{64, "nested more than 64", func(n int) string { return with(`"args":` + nested(n-1)) }},
		{64, "nested more than 64", func(n int) string { return with(`"args":` + quoted(nested(n-1))) }},
		{200, `"id" has more than 200`, func(n int) string { return `{"tool":"t","id":` + name(n) + `}` }},
		{200, `"tool" has more than 200`, func(n int) string { return `{"id":"a","tool":` + name(n) + `}` }},
		{200, `"run" has more than 200`, func(n int) string { return with(`"run":` + name(n)) }},
		{200, `"name" has more than 200`, func(n int) string { return planOf(`{"tool":"t","name":` + name(n) + `}`) }},
		{9, "exponent has more than 9", func(n int) string { return with(`"args":{"a":1e-` + strings.Repeat("9", n) + `}`) }},
		{100, "101 steps, more than 100", longPlan},
	} {
		parse(t, bound.message(bound.most))
		checkRefusals(t, []refusal{{"one past the bound", bound.message(bound.most + 1), bound.cause}})
	}
	if _, err := intent.Parse([]byte(sized(intent.MaxSize + 1))); !errors.Is(err, intent.ErrTooLarge) {
		t.Errorf("got %v, want ErrTooLarge", err)
	}
}

func TestARefusalQuotesLittleAndNoControls(t *testing.T) {
	t.Parallel()
	long := quoted("\x1b[2J" + strings.Repeat("x", 100_000))
	for _, message := range []string{
		with(long + `:1`), with(`"args":{` + long + `:1,` + long + `:2}`), with(`"not_before":` + long),
		`{"id":"p","steps":[],"on_failure":` + long + `}`, planOf(`{"name":"a","tool":"t","from":{"x":` + long + `}}`),
	} {
		if _, err := intent.Parse([]byte(message)); err == nil || len(err.Error()) > 400 || strings.Contains(err.Error(), "\x1b") {
			t.Errorf("%.60s gives %.500q", message, err)
		}
	}
}
