package cli

import (
	"strings"
	"testing"

	"github.com/semelhq/semel/internal/cli/toolimport"
	"github.com/semelhq/semel/internal/dev/must"
)

func TestToolImportCommandLines(t *testing.T) {
	t.Parallel()
	const shop = "toolimport/testdata/shop.yaml"
	run(t, "", "tool", "import", "openapi", shop).is(0, "orders_create:", "left out: pictures.upload", "Imported 5 tools")
	result := decode[toolimport.Result](run(t, "", "tool", "import", "openapi", shop, "notes.add", "--json", "--prefix", "shop").is(0, "${SHOP_API_USER}"))
	must.DeepEqual(t, result.Tools, []string{"shop_notes_add"})
	run(t, "", "tool", "import", "mcp", "--", "no-such-program-anywhere").is(1, "could not be started")

	for line, want := range map[string]string{
		"mcp server":                                   "or else -- and a command",
		"mcp --env KEY=hush -- server":                 "only a name",
		"mcp http://me:hush@a.example":                 "would be printed",
		"mcp http://a.example?api_key=hush":            "would be printed",
		"openapi " + shop + " --header X-Api-Key:hush": "would be printed",
		"openapi " + shop + " --header Assertion:hush": "would be printed",
		"openapi " + shop + " --header hush":           "Name: value",
		"openapi " + shop + " --prefix a.b":            "--prefix is",
		"openapi " + shop + " --base-url a.example":    "must begin with",
		"openapi https://a.example/openapi.json":       "nothing is fetched",
	} {
		if said := run(t, "", strings.Fields("tool import "+line)...).is(2, want); strings.Contains(said.stdout+said.stderr, "hush") {
			t.Errorf("%s printed its secret", line)
		}
	}
}
