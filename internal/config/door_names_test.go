package config_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/semelhq/semel/internal/config"
	"github.com/semelhq/semel/internal/dev/must"
)

func TestANameThatHostsRefuseGetsAWarning(t *testing.T) {
	t.Parallel()
	for name, warned := range map[string]bool{"Create-issue_2": false, strings.Repeat("a", 64): false, strings.Repeat("a", 65): true, "billing.refund": true, "café": true} {
		text := fmt.Sprintf("database: postgres://127.0.0.1/unused\nnats: nats://127.0.0.1\ntools: {%q: {http: {url: 'https://pay.example'}}}", name)
		cfg := must.Get(config.Parse("test.yaml", []byte(text)))(t)
		if warnings := fmt.Sprint(cfg.Warnings); strings.Contains(warnings, "MCP hosts") != warned {
			t.Errorf("%s: %s", name, warnings)
		}
		cfg.Close()
	}
}
