package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/semelhq/semel/internal/driver/secret"
)

// maxProblems is how many are shown.
const maxProblems = 50

// A loader gathers what is wrong with a file, so that it can all be told at once.
type loader struct {
	name, folder       string
	secrets            *secret.Set
	problems, warnings []problem
	// local is set by [LoadLocal].
	local bool
	// config is what has been read so far. The sections above the tools are there when a tool is read.
	config *Config
	// earlier is the configuration that this one is to follow, or nil.
	earlier *Config
	// files has the text of each file that has been read, by path.
	files    map[string]string
	readings []reading
	// standIns are the credentials that [Expand] has hidden, and nobody has put back.
	standIns []problem
}

type problem struct {
	line int
	text string
}

func (l *loader) failAt(line int, format string, args ...any) {
	l.problems = append(l.problems, problem{line, fmt.Sprintf(format, args...)})
}

func (l *loader) render(problems []problem) []string {
	slices.SortStableFunc(problems, func(a, b problem) int { return cmp.Compare(a.line, b.line) })
	var lines []string
	for _, p := range slices.Compact(problems) {
		lines = append(lines, strings.Map(printable, l.secrets.Scrub(fmt.Sprintf("%s:%d: %s", l.name, p.line, p.text))))
	}
	return lines
}

func printable(r rune) rune {
	if unicode.IsControl(r) {
		return ' '
	}
	return r
}

func (l *loader) failure() error {
	lines := l.render(l.problems)
	if more := len(lines) - maxProblems; more > 0 {
		lines = append(lines[:maxProblems], fmt.Sprintf("and %d more", more))
	}
	return errors.New(strings.Join(lines, "\n"))
}

// Locate finds a tool's key, such as "lookup.found", and gives its whole path. A key that a preset
// brought is on the preset's line. One that is not written gives way to its section, if that is.
func (c *Config) Locate(name, key string) (file string, line int, path string) {
	at := c.toolsSection.section().get(name)
	for i, part := range strings.Split(key, ".") {
		if inner := at.section().get(part); inner.given() || i == 0 {
			at = inner
		}
	}
	return c.toolsSection.loader.name, at.line, at.path
}
