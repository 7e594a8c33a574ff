package secret

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/url"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/semelhq/semel/tool"
)

func setOf(values ...string) *Set {
	s := &Set{}
	s.Add(values...)
	return s
}

func TestEchoesAreScrubbed(t *testing.T) {
	t.Parallel()
	const value = `sk/live+"é <1234>`
	s := setOf(value, "short")
	for _, echo := range []string{
		value, url.QueryEscape(value), url.PathEscape(value), `sk\/live+\"\u00e9 <1234>`, `sk/live+\"é \u003c1234\u003e`,
		base64.StdEncoding.EncodeToString([]byte(value)), base64.RawURLEncoding.EncodeToString([]byte(value)),
	} {
		if got := s.Scrub("a short " + echo + " z"); got != "a short [redacted] z" {
			t.Errorf("%s became %s", echo, got)
		}
	}
	for _, user := range []string{"u:", "us:", "use:"} {
		if basic := base64.StdEncoding.EncodeToString([]byte(user + value + "!")); len(s.Scrub(basic)) > len(tool.Redacted)+10 {
			t.Errorf("%s became %s", basic, s.Scrub(basic))
		}
	}
}

func TestNoPieceSurvives(t *testing.T) {
	t.Parallel()
	s := setOf("abcdefgh12", "gh12345678")
	if got := s.Scrub("<abcdefgh12345678>"); got != "<[redacted]>" {
		t.Errorf("overlapping secrets became %s", got)
	}
	if got, _ := s.ScrubBroken([]byte("key: abcdefg")); string(got) != "key: " {
		t.Errorf("half a secret became %q", got)
	}
}

func TestJSONStaysValid(t *testing.T) {
	t.Parallel()
	s := setOf("topsecret", "123456789", `{"k":"v1"}`, "nopenope")
	for document, want := range map[string]string{
		`{"a": 1.50, "b":"x\ny"}`:      `{"a": 1.50, "b":"x\ny"}`,
		`{"a":"is t\u006fpsecret!"}`:   `{"a":"is [redacted]!"}`,
		`{"topsecret":[-123456789.0]}`: `{"[redacted]":["[redacted]"]}`,
		`[{"k":"v1"}]`:                 `"[[redacted]]"`,
		`["\nopenope"]`:                `["[redacted]"]`,
	} {
		if got, found := s.ScrubJSON([]byte(document)); string(got) != want || found != (want != document) {
			t.Errorf("%s became %s, %v", document, got, found)
		}
	}
}

func TestAnySecretLeavesAnyDocument(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		value := "Z" + rapid.StringN(8, 20, -1).Draw(t, "secret")
		document, _ := json.Marshal([]string{rapid.String().Draw(t, "before") + value + rapid.String().Draw(t, "after")})
		clean, found := setOf(value).ScrubJSON(document)
		var texts []string
		if err := json.Unmarshal(clean, &texts); err != nil || !found || strings.Contains(texts[0], value) {
			t.Fatalf("%s became %s", document, clean)
		}
	})
}

func TestGrowsWhileInUse(t *testing.T) {
	t.Parallel()
	var s Set
	var group sync.WaitGroup
	for i := range 20 {
		group.Go(func() {
			token := fmt.Sprintf("fetched-token-%02d", i)
			if s.Add(token); !s.Holds(token) {
				t.Errorf("%s is not held", token)
			}
		})
	}
	group.Wait()
}
