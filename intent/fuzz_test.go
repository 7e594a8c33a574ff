package intent_test

import (
	"bytes"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/semelhq/semel/intent"
)

// FuzzParse holds the parser to encoding/json, which must read whatever it accepts to the same value.
func FuzzParse(f *testing.F) {
	f.Add([]byte(fullIntent))
	f.Add([]byte(fullPlan))
	f.Add([]byte(with(`"args":{"a":[-1.5e+3,"\ud83d\ude00\u0000\n",true,null,{}]}`)))
	for _, message := range leastSpellings {
		f.Add([]byte(message))
	}
	for _, r := range slices.Concat(brokenJSON, badFields, badPlans) {
		f.Add([]byte(r.message))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		text := bytes.TrimPrefix(data, []byte("\ufeff"))
		value, decodeErr := intent.Decode(text)
		if decodeErr == nil {
			same(t, value, standard(t, text))
		}
		s, err := intent.Parse(data)
		if err != nil {
			if !utf8.ValidString(err.Error()) || strings.ContainsFunc(err.Error(), unicode.IsControl) {
				t.Fatalf("the refusal is not plain text: %q", err)
			}
			return
		}
		if decodeErr != nil || (s.Intent == nil) == (s.Plan == nil) {
			t.Fatalf("Parse gives %+v, and Decode %v", s, decodeErr)
		}
		want := standard(t, text).(map[string]any)
		if it := s.Intent; it != nil {
			sameTexts(t, want, map[string]string{"id": it.ID, "tool": it.Tool, "run": it.Run, "reason": it.Reason, "repeat_of": it.RepeatOf})
			sameArgs(t, it.Args, want["args"])
			sameTime(t, it.NotBefore, want["not_before"])
			sameTime(t, it.ExpiresAt, want["expires_at"])
			return
		}
		sameTexts(t, want, map[string]string{"id": s.Plan.ID, "run": s.Plan.Run, "reason": s.Plan.Reason})
		same(t, s.Plan.OnFailure == intent.Undo, want["on_failure"] == "undo")
		same(t, len(s.Plan.Steps), len(want["steps"].([]any)))
		for i, got := range s.Plan.Steps {
			step := want["steps"].([]any)[i].(map[string]any)
			from, _ := step["from"].(map[string]any)
			sameTexts(t, step, map[string]string{"name": got.Name, "tool": got.Tool})
			sameArgs(t, got.Args, step["args"])
			sameTexts(t, from, got.From)
			same(t, len(got.From), len(from))
		}
	})
}

func standard(t *testing.T, data []byte) (value any) {
	t.Helper()
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if err := decoder.Decode(&value); err != nil || !json.Valid(data) || !utf8.Valid(data) {
		t.Fatalf("%q was accepted, and is not one JSON value in UTF-8: %v", data, err)
	}
	return value
}

func same(t *testing.T, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got %#v, and encoding/json reads %#v", got, want)
	}
}

func sameTexts(t *testing.T, object map[string]any, got map[string]string) {
	t.Helper()
	for name := range got {
		want, _ := object[name].(string)
		same(t, got[name], want)
	}
}

func sameArgs(t *testing.T, got json.RawMessage, want any) {
	t.Helper()
	if want == nil || want == "" {
		want = map[string]any{}
	} else if text, ok := want.(string); ok {
		want = standard(t, []byte(text))
	}
	same(t, standard(t, got), want)
	same(t, intent.NewArgs(got).Value(), want)
}

func sameTime(t *testing.T, got time.Time, given any) {
	t.Helper()
	text, isGiven := given.(string)
	same(t, !got.IsZero(), isGiven)
	var want time.Time
	if err := json.Unmarshal([]byte(quoted(strings.ToUpper(text))), &want); isGiven && err != nil {
		t.Fatalf("the time %q was accepted: %v", text, err)
	}
	if want.Unix() >= 0 {
		same(t, got, want.UTC())
	}
}
