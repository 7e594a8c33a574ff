package httptool_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/internal/core/tracing"
)

// expansion returns a ${…} that brings text in.
func expansion(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "value")
	if err := os.WriteFile(path, []byte(text+"\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	return "${file:" + filepath.ToSlash(path) + "}"
}

func TestWhatArrives(t *testing.T) {
	t.Parallel()
	const args = `{"s": "a/b?c#d&e=f +é%2e", "n": 1e131071, "o": {"z": [1.0, null], "a": true}}`
	const escaped = "a%2Fb%3Fc%23d%26e%3Df%20%2B%C3%A9%252e"
	for declaration, want := range map[string]string{
		`url: "BASE"`: "POST / application/json " + args,
		`url: "BASE/x y/{{ args.s }}/?q={{ args.s }}&gone={{ args.?x }}&n={{ args.n }}", method: get`:       "GET /x%20y/" + escaped + "/?q=" + escaped + "&n=1e131071  ",
		`url: "BASE", body: {z: "{{ args.n }}", gone: "{{ args.?x }}", a: [1.10, "{{ args.o }}", "$${x}"]}`: `POST / application/json {"z":1e131071,"a":[1.10,{"a":true,"z":[1.0,null]},"${x}"]}`,
		`url: "BASE", encoding: form, body: {"e[]": "a b", m: "{{ args.o }}"}`:                              "POST / application/x-www-form-urlencoded e%5B%5D=a+b&m%5Ba%5D=true&m%5Bz%5D%5B0%5D=1.0&m%5Bz%5D%5B1%5D=",
		`url: "BASE", headers: {content-type: x/y}, body: "` + expansion(t, "{{ key }}${X}") + `{{ key }}"`: `POST / x/y "{{ key }}${X}the-key"`,
	} {
		p := serve(t, nil)
		send(t, declare(t, p.URL, "http: {"+declaration+"}"+keyed), args)
		r := p.requests()[0]
		if got := fmt.Sprint(r.Method, " ", r.RequestURI, " ", r.Header.Get("Content-Type"), " ", r.body); got != want || r.Header.Get("Idempotency-Key") != "the-key" {
			t.Errorf("%s\n got %s\nwant %s", declaration, got, want)
		}
	}
}

func TestDefaultHeaders(t *testing.T) {
	t.Parallel()
	const parent = "00-0102030405060708090a0b0c0d0e0f10-1112131415161718-01"
	ctx := tracing.With(t.Context(), parent, "agent=words")
	for headers, accept := range map[string]string{``: "*/*", `accept: a/b`: "a/b", `Accept: "{{ args.?x }}"`: "*/*"} {
		p := serve(t, nil)
		driver := declare(t, p.URL, `http: {url: "BASE", headers: {`+headers+`}}, lookup: {http: {url: "BASE"}, found: "true"}`)
		prepare(t, driver, `{}`).Send(ctx)
		driver.Lookup(ctx, callWith(`{}`))
		for i := range 2 {
			if h := p.requests()[i].Header; h.Get("Accept") != accept || h.Get("Traceparent") != parent || h["Tracestate"] != nil {
				t.Errorf("with {%s}, request %d has %v", headers, i, h)
			}
		}
	}
	digest := func(headers string) classifier.Digest {
		return prepare(t, declare(t, "https://pay.example", `http: {url: "BASE", headers: {`+headers+`}}`), `{}`).Digest()
	}
	if digest(`Accept: "{{ args.?x }}"`) != digest(``) {
		t.Error("the digest covers the default Accept")
	}
}

func TestValuesThatCannotBePlaced(t *testing.T) {
	t.Parallel()
	for declaration, values := range map[string][]string{
		`url: "BASE/a/{{ args.?v }}/b"`:                    {`".."`, `"."`, `""`, `null`, `[]`, `"` + strings.Repeat("x", 70_000) + `"`},
		`url: "BASE/a/.{{ args.v }}"`:                      {`"."`},
		`url: "BASE/a/{{ args.?x }}"`:                      {`1`},
		`url: "BASE?q={{ args.x }}"`:                       {`1`},
		`url: "BASE", headers: {X-A: "hush {{ args.v }}"}`: {`"a\r\nX-B: c"`, `"\u0000"`, `{}`},
		`url: "BASE", encoding: form`:                      {`{"a][b": 1}`, `{"": 1}`},
	} {
		driver := declare(t, "https://pay.example", "http: {"+declaration+"}")
		for _, value := range values {
			if _, err := driver.Prepare(callWith(`{"v":` + value + `}`)); err == nil || strings.Contains(err.Error(), "hush") {
				t.Errorf("%s with %.20s: %v", declaration, value, err)
			}
		}
	}
}

func TestDigest(t *testing.T) {
	t.Parallel()
	one, two := expansion(t, "secret-one"), expansion(t, "secret-two")
	declaration := `http: {method: POST, url: "https://u:` + one + `@pay.example/v1?t=` + one + `&mode=live",
		headers: {X-Auth: "` + one + `", X-Version: a, X-Ref: "{{ key }}"}, body: {n: 1}}` + keyed
	digest := func(declaration string) classifier.Digest {
		return prepare(t, declare(t, "", declaration), `{}`).Digest()
	}
	for _, c := range []struct {
		old, edited     string
		same, sameNamed bool
	}{
		{"pay.example", "PAY.example:443", true, true},
		{`X-Version: a, X-Ref: "{{ key }}"`, `x-ref: "{{key}}", X-Version: a`, true, true},
		{"u:" + one, "u:" + two, false, true},
		{"t=" + one, "t=" + two, false, true},
		{`X-Auth: "` + one, `X-Auth: "` + two, false, true},
		{"X-Version: a", "X-Version: b", false, true},
		{"POST", "PUT", false, false},
		{"https", "http", false, false},
		{"pay.example", "pay.example:8443", false, false},
		{"/v1", "/v2", false, false},
		{"mode=live", "mode=test", false, false},
		{"n: 1", "n: 2", false, false},
		{"X-Ref", "X-Other", false, false},
		{"{{ key }}", "k-{{ key }}", false, false},
		{"Idempotency-Key", "Request-Id", false, false},
	} {
		edited := strings.Replace(declaration, c.old, c.edited, 1)
		same, sameNamed := digest(declaration) == digest(edited), digest(declaration+", account: a") == digest(edited+", account: a")
		if same != c.same || sameNamed != c.sameNamed {
			t.Errorf("%s to %s: same %v, and with an account %v", c.old, c.edited, same, sameNamed)
		}
	}
	if digest(declaration+", account: a") == digest(declaration+", account: b") {
		t.Error("two accounts share a digest")
	}
}

func TestLookupInheritsOnlyAtItsOwnOrigin(t *testing.T) {
	t.Parallel()
	home, away := serve(t, nil), serve(t, nil)
	for p, want := range map[*provider]string{home: "Bearer k", away: ""} {
		driver := declare(t, home.URL, `http: {url: "BASE", headers: {Authorization: Bearer k, Request-Id: '"{{ key }}"'}},
			idempotency: {header: request-id, retention: 1h}, lookup: {http: {url: "`+p.URL+`/{{ key }}"}, found: "true"}`)
		got := driver.Lookup(t.Context(), callWith(`{}`))
		if r := p.requests()[0]; got.Finding != classifier.Found || r.Method != "GET" || r.body != "" || r.Header.Get("Authorization") != want || r.Header.Get("Request-Id") != "" {
			t.Errorf("%+v by %s with %v", got, r.Method, r.Header)
		}
	}
}

func TestLookupByAReferenceThatNeverCameIsNotMade(t *testing.T) {
	t.Parallel()
	p := serve(t, nil)
	driver := declare(t, p.URL, `http: {url: "BASE"}, lookup: {http: {url: "BASE?id={{ reference }}"}, found: "false", absent: "true"}`)
	if got := driver.Lookup(t.Context(), callWith(`{}`)); got.Finding != classifier.Inconclusive || len(p.requests()) > 0 {
		t.Errorf("%+v after %d requests", got, len(p.requests()))
	}
}

func TestEchoedSecretsAreScrubbedAfterRulesReadThem(t *testing.T) {
	t.Parallel()
	p := serve(t, func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		_, _ = io.WriteString(w, fmt.Sprint(r.RequestURI, r.URL.Query(), r.Header, password, strings.Fields(r.Header.Get("X-Auth"))[1]))
	})
	base := strings.Replace(p.URL, "//", "//user:"+expansion(t, "hush%40password")+"@", 1)
	got := send(t, declare(t, base, `http: {url: "BASE?t=`+expansion(t, "hush+in query")+"&"+expansion(t, "hushtoken==")+`", headers: {X-Auth: "`+expansion(t, "Key hush-header")+`"}},
		classify: [{when: "response.text.contains('hush-header')", verdict: semantic}]`), `{}`)
	if got.Verdict != classifier.Semantic || strings.Contains(got.Detail, "hush") || !strings.Contains(got.Detail, "Basic [redacted]") {
		t.Errorf("%+v", got)
	}
}
