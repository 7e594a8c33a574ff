package config

import (
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/semelhq/semel/internal/driver/secret"
	"github.com/semelhq/semel/internal/text/textfile"
	"github.com/semelhq/semel/tool"
)

var fuzzSeeds = []string{
	"database: {url: 'postgres://u:p@${FUZZ_HOST}/d', max_conns: 3, migrate: no}\nnamespace: a\nlisten: :1\nslots: 2\nprune: {payloads: 1d2h, events: 7d}\nmcp: {wait: 1s}",
	"nats: {url: 'nats://${FUZZ_HOST}', creds: text, tls: {ca: text, cert: text, key: text}, streams: {replicas: 3, manage: false}}",
	"agents: {bot: {token: [a, '${file:text}'], tools: '*'}}\r\noperators:\r\n  lead: {token: b, roles: [admin]}\r\npublic_url: http://localhost",
	"notify:\n- {events: [semel.*], role: r, slack: 'http://${FUZZ_HOST}/a'}\n- {events: '*', agent: a, webhook: {url: 'http://${FUZZ_HOST}', secret: s}}",
	"x-a: &a {http: {url: 'http://${FUZZ_HOST}/p/{{ args.a }}?k={{ key }}', headers: {A: '${file:text}'}, encoding: form, body: {a: [1.0, '$${x}']}}}\ntools:\n  t:\n    <<: *a\n    effect: !!str read\n  u: *a",
	"tools:\n  t:\n    http: {url: 'http://localhost', auth: {oauth2: {token_url: 'http://${FUZZ_HOST}', client_id: a, client_secret: b, scopes: [c], params: {d: e}}}}\n    idempotency: {header: K, retention: 1h}\n    classify: [{when: response.status == 402, verdict: semantic, conclusive: true}]",
	"tools:\n  t:\n    http: {url: 'http://localhost', auth: {basic: {user: a, password: b}}}\n    lookup:\n      http: {url: 'http://localhost'}\n      found: response.body.exists(r, r.?k == key)\n      absent: true\n      settles_within: 2m",
	"tools:\n  t:\n    sql: {database: 'postgres://${FUZZ_HOST}/d', query: 'SELECT $1, $a$;$a$ -- b', params: [args.a], rows: 1}\n    input: {type: object, properties: {a: {$ref: '#/$defs/b'}}, $defs: {b: {pattern: a+, maximum: 1e3}}}",
	"tools:\n  t:\n    smtp: {url: 'smtp://${FUZZ_HOST}', user: a, password: b, from: A <a@b.example>, to: ['{{ args.to }}'], subject: s, text: t, tls: false}\n    limits: {concurrency: 2, rate: 5/s}\n    breaker: {after: 2, probe: 1s}\n    order_by: args.a",
	"tools:\n  t:\n    mcp: {command: [sh, program], env: {A: b}, tool: a, arguments: {k: '{{ key }}'}}\n    lookup: {mcp: {tool: b}, found: true}\n  u: {mcp: {url: 'http://${FUZZ_HOST}', headers: {A: b}, tool: a}}",
	"tools:\n  t:\n    preset: stripe.refund\n    with: {key: sk_test_1, base_url: 'http://${FUZZ_HOST}'}\n    classify: {when: true, verdict: fatal}\n    lookup: null",
	"tools:\n  t:\n    http: {url: 'http://localhost'}\n    approval: {when: args.n > 1, valid_for: 1h}\n    owner: {role: a}\n    same_effect: {key: args.a, scope: run}\n    undo: {tool: t, args: {a: '{{ result.id }}'}}\n    retry: {attempts: 2}",
	"\ufeff{\"tools\": {\"t\": {\"http\": {\"url\": \"http://localhost\"}, \"timeout\": 1, \"timeout\": null}}}",
	"a: &a [*a]\n---\n? [b]\n: ! c\n\td: |\n  e",
	"",
}

var (
	// A file may name any path or variable, so the fuzzer is kept from all that could lie outside its folder.
	mayLeave = regexp.MustCompile(`\.\.|\\|file:/|(^|[^a-z0-9:/#])/|(?s:postgres.*%)|ssl(root)?cert|sslkey|passfile|service`)
	variable = regexp.MustCompile(`\$\{(\w+)\}`)
	place    = regexp.MustCompile(`^:([0-9]+): .`)
)

// FuzzConfig wants any file to be either taken, or refused in plain lines that each name
// a line of it. Reading one must start no program, and connect to nothing.
func FuzzConfig(f *testing.F) {
	for _, seed := range fuzzSeeds {
		f.Add([]byte(seed))
	}
	folder, connections := trappedFolder(f)
	name := filepath.Join(folder, "semel.yaml")
	f.Fuzz(func(t *testing.T, data []byte) {
		text, err := textfile.Decode(data)
		if err != nil {
			return
		}
		l := &loader{name: name, folder: folder, secrets: &secret.Set{}}
		root := l.parse(text)
		if root != nil && namesOutside(root) {
			return
		}
		if root != nil {
			readConfig(value{loader: l, node: root, line: root.line}).Close()
		}
		for _, r := range l.readings {
			if !strings.HasPrefix(r.path, folder) {
				t.Fatalf("%s was read", r.path)
			}
		}

		c, err := Parse(name, data)
		if (err != nil) != (root == nil || len(l.problems) > 0) {
			t.Fatalf("one reading gives %v, and another %v", err, l.problems)
		}
		if err != nil {
			nameLines(t, strings.Split(err.Error(), "\n"), name, text)
		} else {
			nameLines(t, c.Warnings, name, text)
			for _, declared := range c.Tools {
				if guarantee, _ := c.Describe(declared); declared.Driver == nil || guarantee == "" {
					t.Errorf("the tool %q was taken, and cannot be called", declared.Name)
				}
			}
			c.Close()
		}
		if _, err := os.Stat(filepath.Join(folder, "ran")); err == nil || connections.Load() > 0 {
			t.Fatalf("a program ran: %t; connections: %d", err == nil, connections.Load())
		}
	})
}

// trappedFolder has a text, and a program that leaves a trace. It counts the
// connections to ${FUZZ_HOST}, and the searches for any name, which it refuses.
func trappedFolder(f *testing.F) (folder string, connections *atomic.Int64) {
	folder, connections = f.TempDir(), new(atomic.Int64)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err = errors.Join(err,
		os.WriteFile(filepath.Join(folder, "text"), []byte("some-text\n"), 0o600),
		os.WriteFile(filepath.Join(folder, "program"), []byte(": > ran\n"), 0o600)); err != nil {
		f.Fatal(err)
	}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			connections.Add(1)
			_ = conn.Close()
		}
	}()
	resolver := net.DefaultResolver
	net.DefaultResolver = &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		connections.Add(1)
		return nil, errors.ErrUnsupported
	}}
	f.Cleanup(func() {
		net.DefaultResolver = resolver
		_ = listener.Close()
	})
	f.Setenv("FUZZ_HOST", listener.Addr().String())
	f.Setenv("HOME", folder) // where pgx looks for passwords and certificates
	return folder, connections
}

func namesOutside(n *node) bool {
	for _, match := range variable.FindAllStringSubmatch(n.text, -1) {
		if _, set := os.LookupEnv(match[1]); set && match[1] != "FUZZ_HOST" {
			return true
		}
	}
	return mayLeave.MatchString(strings.ReplaceAll(n.text, "${FUZZ_HOST}", "host")) || slices.ContainsFunc(n.items, namesOutside) ||
		slices.ContainsFunc(n.entries, func(e entry) bool { return namesOutside(e.node) })
}

func nameLines(t *testing.T, messages []string, name string, text []byte) {
	t.Helper()
	last := 2 // a fault at the very end is told on the line after it
	for _, lineBreak := range "\n\r\u0085\u2028\u2029" {
		last += strings.Count(string(text), string(lineBreak))
	}
	for _, message := range messages[:min(len(messages), maxProblems)] {
		if !utf8.ValidString(message) || strings.ContainsFunc(message, unicode.IsControl) {
			t.Fatalf("%q is not plain text", message)
		}
		match := place.FindStringSubmatch(strings.TrimPrefix(message, name))
		if match == nil && strings.Contains(message, tool.Redacted) {
			continue // the file has made a secret of its own name
		} else if match == nil {
			t.Fatalf("%q names no line", message)
		}
		if line, _ := strconv.Atoi(match[1]); line < 1 || line > last {
			t.Fatalf("%q names a line that the file lacks", message)
		}
	}
}
