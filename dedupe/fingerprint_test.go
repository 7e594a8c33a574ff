package dedupe_test

import (
	"encoding/json"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/semelhq/semel/dedupe"
	"github.com/semelhq/semel/intent"
)

func decode(t *testing.T, text string) any {
	t.Helper()
	value, err := intent.Decode([]byte(text))
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return value
}

func call(t *testing.T, tool, args string) dedupe.Fingerprint {
	t.Helper()
	decode(t, args) // NewArgs takes only what the parser accepts
	return dedupe.OfCall(tool, intent.NewArgs([]byte(args)))
}

func ofValue(t *testing.T, value string) dedupe.Fingerprint {
	t.Helper()
	return call(t, "t", `{"v":`+value+`}`)
}

func plan(t *testing.T, message string) dedupe.Fingerprint {
	t.Helper()
	s, err := intent.Parse([]byte(message))
	if err != nil {
		t.Fatalf("%s: %v", message, err)
	}
	return dedupe.OfPlan(s.Plan)
}

// checkClasses wants the texts in one class to agree, and no two classes to.
func checkClasses(t *testing.T, classes [][]string, derive func(string) any) {
	t.Helper()
	seen := map[any]string{}
	for _, class := range classes {
		first := derive(class[0])
		if other, taken := seen[first]; taken {
			t.Errorf("%s agrees with %s", class[0], other)
		}
		seen[first] = class[0]
		for _, text := range class[1:] {
			if derive(text) != first {
				t.Errorf("%s differs from %s", text, class[0])
			}
		}
	}
}

var values = [][]string{
	{`0`, `-0`, `0.000`, `0e99`, `-0.0E-5`},
	{`1`, `1.0`, `1.000`, `1e0`, `10e-1`, `0.1E+1`, `0.001e003`},
	{`-1`, `-1.0`}, {`10`, `1e1`}, {`0.1`, `1e-1`, `0.10`}, {`0.10000000000000001`}, {`1500`, `1.5e3`, `1500.00`}, {`105`}, {`15`},
	{`9007199254740992`}, {`9007199254740993`, `9007199254740993.0`, `9.007199254740993e15`},
	{`18446744073709551616`}, {`18446744073709551617`},
	{`1e131071`, `10e131070`, `0.1E131072`}, {`1e131072`}, {`1e-131071`}, {`1e999999999`}, {`10e999999999`, `100e999999998`},
	{`"1"`}, {`"1e0"`}, {`true`}, {`"true"`}, {`false`}, {`null`}, {`"null"`}, {`""`}, {`"\u0000"`}, {`[]`, `[ ]`}, {`{}`}, {`"{}"`},
	{`"é/😀"`, `"\u00e9\/\ud83d\ude00"`, `"\u00E9/\uD83D\uDE00"`}, {`"e\u0301/😀"`}, {`"a"`}, {`"A"`}, {`"a "`},
	{`[1,2]`}, {`[2,1]`}, {`[[1],2]`}, {`[[1,2]]`}, {`[1]`}, {`[null]`}, {`["ab","c"]`}, {`["a","bc"]`}, {`["a",1]`},
	{`{"a":1,"b":{"c":2,"d":3}}`, "{ \"b\": {\"d\":3.0, \"c\":2},\r\n\"\\u0061\": 1 }"},
	{`{"a":1,"b":{"c":2},"d":3}`}, {`{"a":1}`}, {`{"A":1}`}, {`{"a":1,"b":null}`},
}

func TestOnlyEqualValuesAgree(t *testing.T) {
	t.Parallel()
	checkClasses(t, values, func(text string) any { return ofValue(t, text) })
	checkClasses(t, values, func(text string) any { return dedupe.NewMark("effect", decode(t, text)) })
	checkClasses(t, [][]string{{"refund"}, {"Refund"}, {"refund2"}}, func(tool string) any { return call(t, tool, "{}") })
}

// This test is not parallel, since it counts the whole process's allocations.
func TestALargeExponentIsNeverWrittenOut(t *testing.T) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	short := ofValue(t, "1e131071")
	runtime.ReadMemStats(&after)
	if used := after.TotalAlloc - before.TotalAlloc; used >= 131071 {
		t.Errorf("it took %d bytes, enough for every digit", used)
	}
	if short != ofValue(t, "1"+strings.Repeat("0", 131071)) {
		t.Error("it differs from the same number in full")
	}
}

func TestAPlanIsItsStepsAndWhatItDoesOnFailure(t *testing.T) {
	t.Parallel()
	const a, b = `{"name":"a","tool":"t"}`, `{"name":"b","tool":"t"}`
	second := func(members string) string { return `"steps":[` + a + `,{` + members + `}]` }
	checkClasses(t, [][]string{
		{
			`"steps":[` + a + `,` + b + `]`,
			`"run":"r","reason":"why","on_failure":"complete","steps":[` + a + `,` + b + `]`,
			second(`"tool":"t","name":"b","args":"","from":{}`),
		},
		{`"on_failure":"undo","steps":[` + a + `,` + b + `]`},
		{`"steps":[` + b + `,` + a + `]`},
		{`"steps":[` + a + `]`},
		{second(`"name":"c","tool":"t"`)},
		{second(`"name":"b","tool":"u"`)},
		{second(`"name":"b","tool":"t","args":{"x":1}`), second(`"name":"b","tool":"t","args":"{\"x\": 1.0}"`)},
		{second(`"name":"b","tool":"t","args":{"x":"a.id"}`)},
		{second(`"name":"b","tool":"t","from":{"x":"a.id"}`)},
		{second(`"name":"b","tool":"t","from":{"y":"a.id"}`)},
		{second(`"name":"b","tool":"t","from":{"x":"a.key"}`)},
	}, func(members string) any { return plan(t, `{"id":"p",`+members+`}`) })
}

func TestEveryPartOfAKeyOrAMarkCounts(t *testing.T) {
	t.Parallel()
	one, two := ofValue(t, "1"), ofValue(t, "2")
	seen := map[any]int{}
	for i, derived := range []any{
		dedupe.Key("ab", "c", one, 0), dedupe.Key("a", "bc", one, 0), dedupe.Key("x", "c", one, 0), dedupe.Key("ab", "x", one, 0),
		dedupe.Key("ab", "c", two, 0), dedupe.Key("ab", "c", one, 1), dedupe.Key("ab", "c", one, 256),
		dedupe.NewMark("a"), dedupe.NewMark("b"), dedupe.NewMark("a", ""), dedupe.NewMark("a", "b", "c"), dedupe.NewMark("a", "c", "b"),
		dedupe.NewMark("a", "bc"), dedupe.NewMark("ab", "c"), dedupe.NewMark("a", []any{"b", "c"}),
	} {
		if other, taken := seen[derived]; taken {
			t.Errorf("%d and %d agree", other, i)
		}
		seen[derived] = i
	}
}

// Databases and providers hold these. If one changes, an old intent conflicts
// with itself or takes effect again, so mend the code and never this table.
func TestStoredValuesNeverChange(t *testing.T) {
	t.Parallel()
	const args = `{"charge":"ch_1","amount":1500}`
	refund := call(t, "refund", args)
	kinds := call(t, "t", `{"é":[null,true,false,{},[],"\u0000😀"],"Z":[-0.0,-0.250,1e131071,9007199254740993]}`)
	steps := plan(t, `{"id":"p","on_failure":"undo","steps":[{"name":"a","tool":"refund","args":`+args+`},{"name":"b","tool":"email","from":{"x":"a.id"}}]}`)
	for _, pin := range []struct{ name, got, want string }{
		{"a call", refund.String(), "13fbae99009477b7be9e95bdba4b0374fa47fcc3b56f5ff438af2fe16e4222c7"},
		{"no arguments", call(t, "t", "{}").String(), "e7a6d23241e465a4a1f5b3edd2518f3ddee9537a5ff71118cc473da2763a231e"},
		{"every kind of value", kinds.String(), "7a8d5654bf35c1b505f6173b04af5e726381f5137c824b0df7649876518e775f"},
		{"a plan", steps.String(), "45c5bf383b9cd22b2fb57910346da6d6004cc4b3f7aba0d67d6ae5aad3b03aff"},
		{"the first key", dedupe.Key("semel", "refund-1", refund, 0), "61abd8be-e998-53f5-983c-f21cb02fc77c"},
		{"a new key", dedupe.Key("semel", "refund-1", refund, 1), "33c2b944-3e83-5628-a2a8-4fa5990d8f7c"},
		{"a mark of text", fmt.Sprintf("%x", dedupe.NewMark("run", "bot", "r")), "b5a3c836094ae60826444ce1286d3be9"},
		{"a mark of a value", fmt.Sprintf("%x", dedupe.NewMark("effect", "refunds", decode(t, args))), "257011d0b128e0de9454d30d9cda15ed"},
	} {
		if pin.got != pin.want {
			t.Errorf("%s is %s, and was %s", pin.name, pin.got, pin.want)
		}
	}
}

func TestAMarkIsHexadecimalInJSON(t *testing.T) {
	t.Parallel()
	const text = `"b5a3c836094ae60826444ce1286d3be9"`
	var mark dedupe.Mark
	if err := json.Unmarshal([]byte(text), &mark); err != nil || mark != dedupe.NewMark("run", "bot", "r") {
		t.Errorf("read %x, %v", mark, err)
	}
	if got, err := json.Marshal(mark); err != nil || string(got) != text {
		t.Errorf("wrote %s, %v", got, err)
	}
	for _, bad := range []string{"", "00", strings.Repeat("0", 34), strings.Repeat("z", 32)} {
		if mark.UnmarshalText([]byte(bad)) == nil {
			t.Errorf("%q was read as a mark", bad)
		}
	}
}
