package expr

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/intent"
)

var everything = NewScope(Args, Key, Intent, Reference, Response, Result, "message")

func evaluate(t *testing.T, source string, vars *Vars) (string, error) {
	t.Helper()
	e, err := everything.Compile(source)
	if err != nil {
		t.Errorf("%s: %v", source, err)
		return "", err
	}
	value, present, err := e.Eval(vars)
	if !present {
		return "absent", err
	}
	return string(AppendJSON(nil, value)), err
}

func withArgs(args string) *Vars {
	return &Vars{Call: intent.Call{ID: "i", Key: "k", Args: intent.NewArgs([]byte(args))}}
}

func TestEveryDigitSurvives(t *testing.T) {
	t.Parallel()
	for _, n := range []string{"7", "-0", "1.10", "1500.0", "1.5e3", "9007199254740993", "123456789012345678901234567890", "1e131071", "1e-999999999", "0.10000000000000000001"} {
		vars := withArgs(`{"n":` + n + `,"list":[{"n":` + n + `}],"ns":[` + n + `]}`)
		for source, want := range map[string]string{
			"args.n": "N", "args.?n": "N", "args.?x.orValue(args.n)": "N", "true ? args.n : 0": "N", "args.ns[0]": "N", `args["n"]`: "N",
			"args.list": `[{"n":N}]`, `{"a": [args.n]}`: `{"a":[N]}`, "args.list.filter(r, r.n == args.n)[0]": `{"n":N}`,
			"args.list.map(r, r.n)": "[N]", "args.ns + args.ns": "[N,N]", "args.ns.filter(x, true)": "[N]", "cel.bind(x, args.n, x)": "N",
			"args.ns.first()": "N", "args.ns.slice(0, 1)": "[N]", "string(args.n)": `"N"`, "args.list.sortBy(r, 1)": `[{"n":N}]`,
		} {
			if got, err := evaluate(t, source, vars); err != nil || got != strings.ReplaceAll(want, "N", n) {
				t.Errorf("%s with %s = %s, %v", source, n, got, err)
			}
		}
	}
}

func TestExpressionsThatHold(t *testing.T) {
	t.Parallel()
	vars := withArgs(`{"a":1500,"b":1500.0,"c":1.5e3,"price":19.99,"fine":10000.0000000000000000001,"huge":1e131071,"tiny":-1e-131071,
		"big":123456789012345678901234567890,"next":123456789012345678901234567891,"ns":[1.0,2.50],"m":{"x":1.0},"s":"Ab"}`)
	vars.Response = &classifier.Response{Status: 200, Header: map[string]string{"x-id": "7"}}
	vars.Result, vars.More = json.RawMessage(`{"id":1.0}`), map[string]any{"message": map[string]any{"sequence": json.Number("4")}}
	for _, source := range []string{
		"args.a == args.b && args.b == args.c && 1500 == args.c && args.a == 1500.0 && !(1500 != args.b)",
		"[args.a, args.b, args.c].all(n, n > 1000 && 10000 > n && n <= 1500 && 1500.0 >= n)",
		"args.fine > 10000 && 10000 < args.fine && args.fine != 10000 && 10000.0 != args.fine",
		"args.huge > args.big && 10000 < args.huge && args.tiny < 0 && -1 < args.tiny && args.tiny != 0",
		"args.big != args.next && args.big < args.next && args.big == args.big && !(args.big in [args.next])",
		"args.price == 19.99 && args.price >= 19.99 && args.price <= 19.99 && args.price * 2.0 == 39.98",
		"1 in args.ns && 2.5 in args.ns && [1, 2.5] == args.ns && {'x': 1} == args.m && args.b in [1500] && 'x' in args.m",
		"args.b + 1 == 1501 && args.c * 2 == 3000 && int(args.price) == 19 && double(args.big) > 1e29 && -args.b < 0",
		"math.greatest(args.ns) == 2.5 && sets.contains(args.ns, [1]) && args.ns[args.m.x] == 2.5 && args.?b == optional.of(1500)",
		"args.s.lowerAscii() == 'ab' && args.s.matches('^A') && base64.encode(bytes(args.s)) == 'QWI=' && 'a' < 'b' && '%d'.format([args.b]) == '1500'",
		"key == 'k' && intent.id == 'i' && intent.run == '' && reference == '' && size(reference) == 0",
		"response.status == 200 && response.headers['x-id'] == '7' && !has(response.body.id) && response.?body.?id.orValue(1) == 1",
		"result.id == 1 && message.sequence == 4",
	} {
		if got, err := evaluate(t, source, vars); err != nil || got != "true" {
			t.Errorf("%s = %s, %v", source, got, err)
		}
	}
}

func TestMissingIsNotUnreadable(t *testing.T) {
	t.Parallel()
	for _, source := range []string{"response.body.ok", "response.body.error.code == 1", "response.body.list[0]", "response.headers['x'] == ''", "args.x > 1", "reference", "'a' == reference"} {
		vars := withArgs(`{}`)
		vars.Response = &classifier.Response{Body: []byte(`{"error":null,"list":[]}`), Header: map[string]string{}}
		if _, err := evaluate(t, source, vars); !errors.Is(err, classifier.ErrMissingField) {
			t.Errorf("%s: %v, want a missing field", source, err)
		}
	}
	for _, response := range []classifier.Response{{Body: []byte("<html>")}, {Body: []byte("{}"), Partial: true}} {
		for _, source := range []string{
			"response.body.ok", "has(response.body.ok)", "response.body.?ok.orValue(1)", "response.?body.?ok.orValue(1)",
			"response['body'].ok", "args.x == 1 || response.body.ok", "'ok' in response.body",
		} {
			vars := withArgs(`{}`)
			vars.Response = &response
			if got, err := evaluate(t, source, vars); err == nil || errors.Is(err, classifier.ErrMissingField) {
				t.Errorf("%s of %s = %s, %v; want it unreadable", source, response.Body, got, err)
			}
		}
	}
}

func TestTheEdgeOfTheCost(t *testing.T) {
	t.Parallel()
	// A call costs a step for each item that it makes, and these arguments add 13.
	for n, fits := range map[int]bool{1_000_013: true, 1_000_014: false} {
		_, err := evaluate(t, "size(lists.range(args.n - 500000)) + size(lists.range(500000))", withArgs(fmt.Sprintf(`{"n":%d}`, n)))
		if (err == nil) != fits {
			t.Errorf("%d steps: %v", n, err)
		}
	}
}

// Each of these would take minutes, or gigabytes.
func TestCostIsBounded(t *testing.T) {
	t.Parallel()
	vars := withArgs(`{"s":"` + strings.Repeat("a", 200_000) + `","a":[0` + strings.Repeat(",1", 20_000) + `]}`)
	for _, source := range []string{
		"args.a.all(x, args.a.all(y, true))", "args.a.all(x, args.a.all(y, args.missing))", "args.a.exists(x, 2 in args.a)",
		"args.a.distinct()", "sets.intersects(args.a, args.a)", "args.a.map(x, args.a)", "args.a.map(x, args.a).flatten()",
		"args.a.all(x, size(args.s) > 0)", "args.a.map(x, args.s + args.s)", "args.s.matches('[a-z]{1,1000}@')", "args.s.matches(args.s)",
		"args.s.indexOf(args.s.substring(100000) + 'b')", "args.s.replace('a', args.s)", "args.s.split('').join(args.s)",
	} {
		if _, err := evaluate(t, source, vars); err == nil || !strings.Contains(err.Error(), "cost") {
			t.Errorf("%s: %v", source, err)
		}
	}
	if got, err := evaluate(t, "size(args.a.filter(x, x == 1))", vars); got != "20000" {
		t.Errorf("one pass gave %s, %v", got, err)
	}
}

func TestBadExpressions(t *testing.T) {
	t.Parallel()
	scope := NewScope(Args, Response)
	for source, want := range map[string]string{
		"arg.x": `did you mean "args"`, "key == ''": `"key" exists here`, "response.staus == 1": `did you mean "status"`,
		"response.status == '402'": "no matching overload", "response.status": "true or false", "args.x ==": "at character",
		"response.headers['X-Id'] == ''": "lower case", "{{ args.x }}": "without {{ }}", "args.x.matches('(')": "invalid",
	} {
		if _, err := scope.Condition(source); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v, want %q", source, err, want)
		}
	}
}

func TestTemplates(t *testing.T) {
	t.Parallel()
	vars := withArgs(`{"n":1.50,"s":"{{ key }}","none":null}`)
	for source, want := range map[string]string{
		"{{ args.n }}": "1.50", "n={{args.n}}, {{ args.s }}": `"n=1.50, {{ key }}"`, `{{ {"a": {"b": "}}"}} }}`: `{"a":{"b":"}}"}}`,
		`{{ "{{" }}`: `"{{"`, "{{ args.none }}": "null", "{{ args.?x }}": "absent",
		"a{{ args.?x }}": "error", "a{{ args.none }}": "error", "a{{ args }}": "error", "{{ args.x }}": "error", "{{ 1.0 / 0.0 }}": "error",
	} {
		template, err := everything.Template(Part{Text: source})
		if err != nil {
			t.Fatal(err)
		}
		value, present, err := template.Eval(vars)
		got := string(AppendJSON(nil, value))
		if err != nil {
			got = "error"
		} else if !present {
			got = "absent"
		}
		if got != want {
			t.Errorf("%s = %s, %v; want %s", source, got, err, want)
		}
	}
}
