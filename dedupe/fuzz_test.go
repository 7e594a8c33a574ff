package dedupe_test

import (
	"encoding/json"
	"maps"
	"math/big"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/semelhq/semel/dedupe"
	"github.com/semelhq/semel/intent"
)

// longExponent finds numbers that math/big would be slow to write out.
var longExponent = regexp.MustCompile(`[eE][+-]?[0-9]{4}`)

// FuzzFingerprint wants two values to agree exactly when math/big finds them
// equal, in a call and in a plan, and a value to agree with another spelling of itself.
func FuzzFingerprint(f *testing.F) {
	for i, class := range values {
		f.Add(class[0], class[len(class)-1])
		f.Add(class[0], values[(i+1)%len(values)][0])
	}
	f.Fuzz(func(t *testing.T, a, b string) {
		x, errX := intent.Decode([]byte("[" + a + "]"))
		y, errY := intent.Decode([]byte("[" + b + "]"))
		if errX != nil || strings.Count(a+b, "[")+strings.Count(a+b, "{") > intent.MaxDepth-2 {
			return
		}
		got := ofValue(t, "["+a+"]")
		if other := respell(x); ofValue(t, other) != got {
			t.Fatalf("[%s] differs from %s", a, other)
		}
		if errY != nil || longExponent.MatchString(a+b) {
			return
		}
		if agree := got == ofValue(t, "["+b+"]"); agree != equal(x, y) {
			t.Fatalf("[%s] and [%s] agree: %t", a, b, agree)
		}
		if agree := ofStep(a) == ofStep(b); agree != equal(x, y) {
			t.Fatalf("plans with [%s] and [%s] agree: %t", a, b, agree)
		}
	})
}

func ofStep(items string) dedupe.Fingerprint {
	return dedupe.OfPlan(&intent.Plan{Steps: []intent.Step{{Name: "a", Tool: "t", Args: []byte(`{"v":[` + items + `]}`)}}})
}

func equal(x, y any) bool {
	switch x := x.(type) {
	case map[string]any:
		y, ok := y.(map[string]any)
		return ok && maps.EqualFunc(x, y, equal)
	case []any:
		y, ok := y.([]any)
		return ok && slices.EqualFunc(x, y, equal)
	case json.Number:
		y, ok := y.(json.Number)
		if !ok {
			return false
		}
		p, _ := new(big.Rat).SetString(string(x))
		q, _ := new(big.Rat).SetString(string(y))
		return p.Cmp(q) == 0
	}
	return x == y
}

// respell writes a value with its keys in reverse, other spacing and escapes, and more zeros.
func respell(value any) string {
	var parts []string
	switch v := value.(type) {
	case map[string]any:
		for _, key := range slices.Backward(slices.Sorted(maps.Keys(v))) {
			parts = append(parts, respell(key)+" : "+respell(v[key]))
		}
		return "{ " + strings.Join(parts, ",\n") + "}"
	case []any:
		for _, item := range v {
			parts = append(parts, respell(item))
		}
		return "[ " + strings.Join(parts, ",\t") + "]"
	case json.Number:
		mantissa, exponent, has := strings.Cut(strings.ToUpper(string(v)), "E")
		if !strings.Contains(mantissa, ".") {
			mantissa += "."
		}
		if !has {
			exponent = "-0"
		}
		return mantissa + "00E" + exponent
	}
	text, _ := json.Marshal(value) // a string, a boolean or nil
	return strings.ReplaceAll(string(text), "/", `\u002f`)
}
