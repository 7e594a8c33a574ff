package config

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestDescribeEachKind(t *testing.T) {
	t.Parallel()
	const (
		sql     = "sql: {query: SELECT 1}"
		mcp     = `mcp: {url: "http://127.0.0.1:1/", tool: create}`
		settled = ", owner: {role: support}, same_effect: false"
	)
	file := filepath.Join(t.TempDir(), "database")
	if err := os.WriteFile(file, []byte("postgres://app@127.0.0.1:1/app"), 0o600); err != nil {
		t.Fatal(err)
	}
	for declared, want := range map[string][]string{
		"sql: {query: SELECT 1, database: '${file:" + file + "}'}" + settled: {"the database settles every doubt"},
		sql:                                    {"the database settles every doubt", "no same_effect", "role admin"},
		sql + ", effect: idempotent" + settled: {"the database settles every doubt"},
		sql + ", effect: read":                 {"only reads"},
		mcp + settled:                          {"never sent again: support is asked", "no key and no lookup"},
		mcp + settled + ", lookup: {mcp: {tool: find}, found: has(response.body.x)}":                           {"proves nothing"},
		`smtp: {url: "smtp://127.0.0.1:1", from: a@x.example, to: b@x.example, subject: s, text: t}` + settled: {"never sent again: support is asked", "if the provider has an API"},
		call + ", effect: read":                      {"only reads"},
		call + ", effect: read, owner: {role: boss}": {"only reads", "role boss"},
		call + ", effect: read, approval: {}":        {"only reads", "role admin"},
	} {
		c := parse(t, "operators: {o: {token: t, roles: support}}\ntools: {t: {"+declared+"}}")
		guarantee, warnings := c.Describe(c.Tools["t"])
		if got := append([]string{guarantee}, warnings...); !slices.EqualFunc(got, want, strings.Contains) {
			t.Errorf("%s: %q, want %q", declared, got, want)
		}
	}
}
