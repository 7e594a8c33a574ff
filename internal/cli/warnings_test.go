package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/semelhq/semel/internal/dev/must"
)

func TestCheckGroupsEqualWarnings(t *testing.T) {
	t.Parallel()
	text := "tools:\n  solo: {http: {url: 'https://a.example'}, effect: read, retry: {initial: 2h, max: 1s}}\n"
	for i := range 46 {
		text += fmt.Sprintf("  t%02d: {http: {url: 'https://a.example'}, input: {requierd: [a]}}\n", i)
	}
	path := filepath.Join(t.TempDir(), "semel.yaml")
	must.NoError(t, os.WriteFile(path, []byte(text+"database: postgres://db.example/semel\n"), 0o600))

	said := run(t, "", "check", path).is(0, "47 tools, 6 warnings", "tools.solo.retry.initial: is longer", "semel.yaml:3: tools.t00.input.requierd, 4: tools.t01",
		"warning: t00, t01, t02, t03, t04, t05, t06, t07 and 38 more (--json has all): it has no owner")
	must.Equal(t, "lines of warning", strings.Count(said.stderr, "warning:"), 6)
	report := decode[checkReport](run(t, "", "check", "--json", path).is(0))
	must.Equal(t, "the file's warnings", len(report.Warnings), 47)
	must.Equal(t, "the last tool's warnings", len(report.Tools[46].Warnings), 4)
}
