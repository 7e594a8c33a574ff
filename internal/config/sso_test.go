package config_test

import (
	"strings"
	"testing"

	"github.com/semelhq/semel/internal/config"
)

func TestSignOnAndLimitsSayWhatIsWrong(t *testing.T) {
	t.Parallel()
	const sound = `
public_url: https://semel.example.com
tools: {pay: {http: {url: "https://example.com"}, owner: {role: finance}}}
sso: {issuer: "https://id.example.com", client_id: semel, client_secret: 0123456789abcdef, groups: {payments: {roles: [finance], tools: [pay]}}}
operators:
  lead: {token: lead-0123456789abcdef, roles: [finance], sso: u1}
  script: {token: script-0123456789abcdef, roles: [finance], sso: false}
  named: {sso: u2}
`
	for _, c := range []struct {
		from, to, says string
		fails          bool
	}{
		{"", "", "", false},
		{", sso: u1", "", ":6: operators.lead: may also be somebody who signs on", false},
		{"sso: u1", "sso: lead@example.com", "looks like an address", false},
		{"tools: [pay]", "tools: [pey]", "declares no tool", false},
		{"tools: [pay]", "tools: []", "names no tool", true},
		{"sso: false", "sso: false, tools: null", "names no tool", true},
		{"sso: u2", "sso: u1", "one person would count as two", true},
		{"sso: u2", "sso: u2, roles: [finance]", "would do nothing", true},
		{"sso: u2", "sso: false", "can do nothing without one", true},
		{"sso: false", "sso: true", "subject at the provider, or false", true},
		{"named:", `"sso:lead@example.com":`, "people who sign on", true},
		{"https://id.", "http://id.", "must begin with https://", true},
		{"public_url:", "x-url:", "needs `public_url`", true},
		{"client_secret: 0123456789abcdef, ", "", "sso.client_secret: is missing", true},
		{"{payments: {roles: [finance], tools: [pay]}}", "{}", "names no group", true},
	} {
		cfg, err := config.Parse("semel.yaml", []byte(strings.Replace(sound, c.from, c.to, 1)))
		var said string
		if err != nil {
			said = err.Error()
		} else {
			said = strings.Join(cfg.Warnings, "\n")
		}
		if (err != nil) != c.fails || !strings.Contains(said, c.says) || c.says == "" && said != "" {
			t.Errorf("with %q for %q: got %q, and the error %v; want %q", c.to, c.from, said, err, c.says)
		}
	}
}
