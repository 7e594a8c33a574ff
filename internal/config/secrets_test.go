package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/semelhq/semel/internal/dev/must"
)

func TestPasswordThatBreaksItsURLIsRefusedUnquoted(t *testing.T) {
	const hook = "notify: [{events: '*', "
	places := []string{
		`nats: "nats://app:%s@n1:4222"`,
		`nats: "nats://n0:4222, nats://app:%s@n1"`,
		`nats: "app:%s@n1"`,
		`database: "postgres://app:%s@db/shop"`,
		`tools: {a: {sql: {query: SELECT 1, database: "postgres://app:%s@db/shop"}}}`,
		`tools: {a: {http: {url: "https://app:%s@pay.example/x"}}}`,
		`tools: {a: {mcp: {tool: t, url: "https://app:%s@pay.example/x"}}}`,
		`tools: {a: {http: {url: "https://a.example", auth: {oauth2: {client_id: a, client_secret: b, token_url: "https://app:%s@a.example"}}}}}`,
		`tools: {a: {smtp: {from: a@b.example, to: c@d.example, subject: s, text: t, url: "smtp://app:%s@mail.example"}}}`,
		`tools: {a: {preset: stripe.refund, with: {key: k, base_url: "https://app:%s@pay.example"}}}`,
		hook + `slack: "https://app:%s@hooks.example/x"}]`,
		hook + `webhook: {secret: s, url: "https://app:%s@hooks.example/x"}}]`,
		`public_url: "https://app:%s@semel.example"`,
		`listen: "https://app:%s@semel.example"`,
	}
	for _, place := range places {
		passwords := []string{"hush/hush", "7777/hush", "/hush", "hush@hush/hush", "hush@hush?hush", "hush@hush#hush", "hush%hush"}
		if strings.Contains(place, "postgres") { // Its driver reads a bare # or ? as it was meant.
			passwords = append(passwords, "hush@hush")
		} else {
			passwords = append(passwords, "hush#", "7777#hush", "hush?hush", "7777?hush")
		}
		if strings.HasPrefix(place, "nats") {
			passwords = append(passwords, "7777,hush", "hush@hush,hush")
		}
		for _, password := range passwords {
			if strings.HasPrefix(place, "database") && strings.Contains(password, "%") {
				continue // The driver refuses this one, when the executor starts.
			}
			t.Setenv("P", password)
			for _, written := range []string{password, "${P}"} {
				text := fmt.Sprintf(place, written)
				if _, err := Parse("semel.yaml", []byte(text)); err == nil || strings.Contains(err.Error(), "hush") || strings.Contains(err.Error(), "7777") {
					t.Errorf("%s with %s: got %v", text, password, err)
				}
			}
		}
	}

	t.Setenv("P", "7777/hush")
	refused(t, `tools: {a: {http: {url: "https://ann.lee:${P}@pay.example"}}}`, "percent-encode")
	refused(t, `database: "postgres://db?password=hush@hush"`, "percent-encoded")
	refused(t, `database: "app:hush@db/shop?sslmode=require"`, "percent-encoded")
	refused(t, `nats: {url: nats://app:7777,hush@n1}`, "put quotes around a URL")
}

func TestURLWithAnAtThatIsMeantIsTaken(t *testing.T) {
	t.Parallel()
	for _, address := range []string{
		"https://graph.example/users/a@b.example/send", "http://mailer/?to=a@b.example", "http://localhost:8080/a@b", "http://[::1]:8080/a@b",
		"https://u:p@pay.example:8443/a@b", "http://mailer:8080/{{ args.user }}@b.example", "https://u:p@ss@pay/x",
	} {
		parse(t, `tools: {a: {http: {url: "`+address+`"}}}`)
	}
	for _, text := range []string{
		`database: "postgres://u:a#b?c@db/shop"`, `database: "postgres://db/shop?user=me@db&password=a@b"`, `database: "host=db password=a@b/c"`,
		`nats: "u:p@n1:4222,u:p@n2:4222,n3"`, `nats: "nats://u:p@ss@n1,tls://token@n2/,"`,
	} {
		parse(t, text)
	}
}

func TestNameMakesASecretAnywhereInATool(t *testing.T) {
	folder := t.TempDir()
	must.NoError(t, os.WriteFile(filepath.Join(folder, "pay.key"), []byte("from-a-file\r\n"), 0o600))
	for name, value := range map[string]string{
		"BOT_TOKEN": "in%2Fthe-path", "apiKey": "in-the-body", "Secret": "in-a-lookup", "DB_PASSWORD": "in-a-param",
		"MCP_KEY": "in-a-command", "SIGNING_KEY": "in-the-mail", "ACCOUNT": "not-a-secret", "KEYSPACE": "a_namespace",
	} {
		t.Setenv(name, value)
	}
	c := must.Get(Parse(filepath.Join(folder, "semel.yaml"), []byte(`
namespace: ${KEYSPACE}
tools:
  a:
    http: {url: "https://a.example/bot${BOT_TOKEN}/${ACCOUNT}", body: {deep: [{k: "x ${apiKey}"}], f: "${file:pay.key}"}}
    lookup: {http: {url: "https://a.example/${Secret}"}, found: true}
  b: {sql: {query: "SELECT $1", params: ["'${DB_PASSWORD}'"]}}
  c: {mcp: {tool: t, command: [server, "${MCP_KEY}"]}}
  d: {smtp: {url: "smtp://mail.example", from: a@b.example, to: c@d.example, subject: s, text: "${SIGNING_KEY}"}}
`)))(t)
	got := c.Secrets.Scrub("in%2Fthe-path in/the-path in-the-body from-a-file in-a-lookup in-a-param in-a-command in-the-mail not-a-secret a_namespace")
	must.Equal(t, "what is left", got, strings.Repeat("[redacted] ", 8)+"not-a-secret a_namespace")
}

func TestSecretThatAgentsCouldReadIsWarnedOf(t *testing.T) {
	t.Setenv("PAY_KEY", "x")
	c := parse(t, `tools: {pay: {`+call+`, description: "$${PAY_KEY}", undo: {tool: pay, args: {keys: ["${PAY_KEY}"]}}}}`)
	must.Equal(t, "warnings", len(c.Warnings), 1)
	must.Contain(t, c.Warnings[0], "undo.args.keys[1]: ${PAY_KEY} is named like a secret")
}
