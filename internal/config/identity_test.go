package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/semelhq/semel/intent"
)

// identityOf declares a tool, in which SECRET stands for a file that holds secret, and gives its requests' identities.
func identityOf(t *testing.T, declaration, secret string) func(args string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "secret")
	if err := os.WriteFile(path, []byte(secret), 0o600); err != nil {
		t.Fatal(err)
	}
	declaration = strings.ReplaceAll(declaration, "SECRET", "${file:"+filepath.ToSlash(path)+"}")
	c, err := Parse("semel.yaml", []byte("tools: {t: {"+declaration+"}}"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	driver := c.Tools["t"].Driver.(interface{ RequestIdentity(intent.Call) []byte })
	return func(args string) string {
		return string(driver.RequestIdentity(intent.Call{ID: "i", Key: "k", Args: intent.NewArgs([]byte(args))}))
	}
}

func TestRequestIdentityFollowsTheRequestAndNoSecret(t *testing.T) {
	t.Parallel()
	const (
		first  = `{"a":"x","b":"yz","n":{"p":1,"q":2}}`
		fields = `{t: "SECRET", ab: "{{ args.a }}SECRET{{ args.b }}", c: "{{ args.?c.orValue('usd') }}", n: "{{ args.n }}"}`
	)
	sameAnywhere := []string{`{"n":{"q":2,"p":1}, "b":"yz", "a":"x", "toolCallId":"7"}`, `{"a":"x","b":"yz","c":"usd","n":{"p":1,"q":2}}`}
	others := []string{`{"a":"xy","b":"z","n":{"p":1,"q":2}}`, `{"a":"x","b":"yz","c":"eur","n":{"p":1,"q":2}}`, `{"a":"x","b":"yz","n":{"p":10,"q":2}}`}
	const respelled, asText = `{"a":"x","b":"yz","n":{"p":1.0,"q":0.2e1}}`, `{"a":"x","b":"yz","n":{"p":"1","q":2}}`
	for _, c := range []struct{ declaration, same, other string }{
		{`http: {url: "https://u:SECRET@pay.example/SECRET?t=SECRET", headers: {X-Auth: "SECRET"}, body: ` + fields + `}`, respelled, asText},
		{`http: {url: "https://pay.example", encoding: form, body: ` + fields + `}`, asText, respelled},
		{`http: {url: "https://pay.example/{{ args.a }}SECRET{{ args.b }}?p={{ args.n.p }}", encoding: none, headers: {C: "SECRET {{ args.?c.orValue('usd') }}"}}`, asText, respelled},
		{`mcp: {url: "https://mcp.example", tool: pay, arguments: ` + fields + `}, input: {type: object}`, respelled, asText},
		{`sql: {query: "SELECT $1, $2, $3, $4, $5", params: [args.a, args.b, "args.?c.orValue('usd')", args.n, "'SECRET'"]}`, respelled, asText},
	} {
		identity := identityOf(t, c.declaration, "hush-one")
		want := identity(first)
		if rotated := identityOf(t, c.declaration, "hush-two")(first); want == "" || rotated != want {
			t.Errorf("%s: %s became %s under another secret", c.declaration, want, rotated)
		}
		for _, args := range append([]string{c.same}, sameAnywhere...) {
			if got := identity(args); got != want {
				t.Errorf("%s with %s: got %s, want %s", c.declaration, args, got, want)
			}
		}
		for _, args := range append([]string{c.other}, others...) {
			if got := identity(args); got == want || got == "" {
				t.Errorf("%s with %s: got %q, want another identity", c.declaration, args, got)
			}
		}
		if got := identity(`{}`); got != "" {
			t.Errorf("%s: a request that cannot be built has the identity %s", c.declaration, got)
		}
	}
}

func TestNoRequestIdentityWhereItAddsNothingOrNeedsASecret(t *testing.T) {
	t.Parallel()
	for _, declaration := range []string{
		`http: {url: "https://pay.example/{{ args.a }}"}`,
		`http: {url: "https://pay.example", body: "{{ args }}"}`,
		`mcp: {url: "https://mcp.example", tool: pay}`,
		`sql: {query: "SELECT $1", params: [args]}`,
		`sql: {query: "SELECT $1", params: ["args.a + 'SECRET'"]}`,
	} {
		if got := identityOf(t, declaration, "hush")(`{"a":"x"}`); got != "" {
			t.Errorf("%s has the identity %s", declaration, got)
		}
	}
}
