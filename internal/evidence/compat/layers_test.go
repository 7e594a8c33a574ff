package compat

import (
	"slices"
	"strings"
	"testing"
)

// A layer is some packages, with what they may import of Semel. A name that ends in
// "/" stands for a folder's package and all below it, and "." is the root package.
type layer struct {
	packages, mayImport string
	// pure says that its packages do no I/O, and read no clock or source of chance that they are not given.
	pure bool
}

const (
	vocabulary     = "intent classifier compensate dedupe tool"
	publicPackages = vocabulary + " outbox consumer migrations"
)

// layers is the architecture. The first row that names a package is its layer.
var layers = []layer{
	{packages: "intent", pure: true},
	{packages: "classifier compensate", mayImport: "intent", pure: true},
	{packages: "dedupe tool", mayImport: "intent classifier"},
	{packages: "outbox migrations internal/memory internal/text/ internal/version internal/core/tracing"},
	{packages: "internal/core/wire", mayImport: "intent"},
	{packages: "consumer", mayImport: "intent outbox"},

	{packages: "internal/core/access internal/core/record", mayImport: vocabulary + " outbox", pure: true},
	{packages: "internal/core/catalog internal/core/view", mayImport: vocabulary + " internal/core/access internal/core/record", pure: true},
	{packages: "internal/core/rules internal/core/schedule", mayImport: vocabulary + " internal/core/ internal/text/plainjson", pure: true},
	{packages: "internal/store/", mayImport: publicPackages + " internal/core/ internal/store/ledger internal/store/witness internal/store/messages internal/text/mention"},
	{packages: "internal/driver/", mayImport: vocabulary + " internal/memory internal/text/ internal/core/tracing internal/driver/"},
	{packages: "internal/engine/", mayImport: publicPackages + " internal/memory internal/text/ internal/core/ internal/store/ internal/driver/transit internal/engine/"},
	{packages: "internal/door/", mayImport: publicPackages + " internal/memory internal/text/ internal/core/ internal/store/query internal/engine/service internal/version"},
	{packages: ".", mayImport: publicPackages + " internal/text/ internal/core/ internal/store/pooler internal/store/query internal/driver/gotool internal/engine/ internal/door/natsclient"},

	{packages: "internal/config/", mayImport: publicPackages + " internal/text/ internal/core/ internal/driver/ internal/engine internal/config/"},
	{packages: "internal/server/", mayImport: publicPackages + " internal/text/ internal/core/ internal/store/ internal/driver/ internal/engine/ internal/door/ internal/config/ internal/server/ internal/version"},
	{packages: "internal/dev/devstack internal/dev/faulty internal/dev/proxy"},
	{packages: "internal/cli/ cmd/", mayImport: publicPackages + " internal/text/ internal/core/ internal/store/ internal/driver/ internal/engine/ internal/door/ internal/config/ " +
		"internal/server/ internal/dev/devstack internal/dev/faulty internal/cli/ internal/version"},
	{packages: "semeltest examples/ deploy/", mayImport: publicPackages + " . internal/dev/devstack internal/dev/faulty"},

	// A checker shares no code with the rules, so that it cannot share a mistake with them.
	{packages: "internal/evidence/sim/check internal/evidence/sim/provider internal/evidence/chaos/audit"},
	// Nothing above may import these, so none of them ships.
	{packages: "internal/dev/ internal/evidence/", mayImport: publicPackages + " . internal/"},
}

func names(list, pkg string) bool {
	return slices.ContainsFunc(strings.Fields(list), func(name string) bool {
		return name == pkg || strings.HasSuffix(name, "/") && strings.HasPrefix(pkg+"/", name)
	})
}

// ownName is the name of one of Semel's packages as layers has it.
func ownName(path string) (name string, own bool) {
	if path == module {
		return ".", true
	}
	return strings.CutPrefix(path, module+"/")
}

func TestPackagesImportOnlyWhatTheirLayerMay(t *testing.T) {
	t.Parallel()
	const impure = "os/ net/http/ crypto/rand github.com/jackc/ github.com/nats-io/"
	for _, line := range goList(t, "-f", `{{.ImportPath}} {{join .Imports " "}}`, module+"/...") {
		paths := strings.Fields(line)
		pkg, _ := ownName(paths[0])
		at := slices.IndexFunc(layers, func(l layer) bool { return names(l.packages, pkg) })
		if at < 0 {
			t.Errorf("%s is in no layer; add it to the table", pkg)
			continue
		}
		for _, path := range paths[1:] {
			switch imported, own := ownName(path); {
			case own && !names(layers[at].mayImport, imported):
				t.Errorf("%s imports %s, which its layer may not", pkg, imported)
			case layers[at].pure && names(impure, path) && pkg+" "+path != "classifier net/http": // It takes only the names of statuses.
				t.Errorf("%s is pure, and imports %s", pkg, path)
			}
		}
	}
}
