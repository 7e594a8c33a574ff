// Package version says which build of Semel this is. It imports nothing of Semel.
package version

import (
	"cmp"
	"regexp"
	"runtime/debug"
)

// Number is the release that this source is, or leads up to. The packages in sdk/ have the same one.
const Number = "0.2.0"

// givenCommit is set by the linker, for a build that Go cannot stamp, such as the Dockerfile's.
var givenCommit string

// pseudoVersion matches the version that Go gives a commit with no tag.
var pseudoVersion = regexp.MustCompile(`\d{14}-([0-9a-f]{12})$`)

// Commit names the source in a form that Git understands: a hash, or the tag that `go install` was given.
// It ends in "-dirty" if the checkout had changes. It is "unknown" if the build was told nothing of Git.
func Commit() string {
	info, _ := debug.ReadBuildInfo() // It is nil if there is none.
	return cmp.Or(stampedCommit(info), givenCommit, "unknown")
}

func stampedCommit(info *debug.BuildInfo) string {
	if info == nil {
		return ""
	}
	if info.Main.Sum != "" { // The module was downloaded, so only its version tells.
		if match := pseudoVersion.FindStringSubmatch(info.Main.Version); match != nil {
			return match[1]
		}
		return info.Main.Version
	}
	settings := map[string]string{}
	for _, setting := range info.Settings {
		settings[setting.Key] = setting.Value
	}
	if settings["vcs.modified"] == "true" {
		return settings["vcs.revision"] + "-dirty"
	}
	return settings["vcs.revision"]
}
