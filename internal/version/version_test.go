package version

import (
	"os"
	"runtime/debug"
	"strings"
	"testing"
)

func TestEachKindOfBuildNamesItsCommit(t *testing.T) {
	t.Parallel()
	const module = "mod\tgithub.com/semelhq/semel\t"
	for stamp, want := range map[string]string{
		module + "v0.2.0\t\nbuild\tvcs.revision=5d88da5\nbuild\tvcs.modified=false\n":      "5d88da5",
		module + "v0.2.0+dirty\t\nbuild\tvcs.revision=5d88da5\nbuild\tvcs.modified=true\n": "5d88da5-dirty",
		module + "v0.2.1-0.20261231044300-0123456789ab\th1:sum\n":                          "0123456789ab",
		module + "v0.2.0\th1:sum\n": "v0.2.0",
		module + "(devel)\t\n":      "",
	} {
		info, err := debug.ParseBuildInfo(stamp)
		if got := stampedCommit(info); err != nil || got != want {
			t.Errorf("%q gives %q and %v, want %q", stamp, got, err, want)
		}
	}
}

func TestThePackagesAndTheChangelogHaveTheSameNumber(t *testing.T) {
	t.Parallel()
	for path, want := range map[string]string{
		"sdk/python/pyproject.toml":        "\nversion = \"" + Number + "\"",
		"sdk/typescript/package.json":      "\n  \"version\": \"" + Number + "\"",
		"sdk/typescript/package-lock.json": "\n  \"version\": \"" + Number + "\"",
		"CHANGELOG.md":                     "\n## " + Number,
	} {
		text, err := os.ReadFile("../../" + path)
		if err != nil || !strings.Contains(string(text), want) {
			t.Errorf("%s lacks the line %s (%v)", path, strings.TrimSpace(want), err)
		}
	}
}
