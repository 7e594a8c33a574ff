// Package toolimport owns `semel tool import`: it writes the YAML of the tools that an MCP server or an
// OpenAPI file describes. What the source says stays text, and what it only hints at becomes a comment.
package toolimport

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/semelhq/semel/internal/config"
	"github.com/semelhq/semel/internal/core/wire"
)

// maxName is the longest name of a tool that every MCP host takes.
const maxName = 64

// Options are the user's own words, so a ${…} in them is kept.
type Options struct {
	// Prefix begins the name of each tool, anchor and variable, so that several imports fit in one file.
	Prefix  string
	Headers []Header
}

// A Header is sent with each request.
type Header struct{ Name, Value string }

// A Result is a configuration that has only tools.
type Result struct {
	YAML  string   `json:"yaml"`
	Tools []string `json:"tools"`
	// Skipped says what was left out, and why.
	Skipped []string `json:"skipped,omitempty"`
}

// A draft is a result in the making.
type draft struct {
	Options
	tools              mapping
	toolNames, anchors nameSet
	// parts has what several tools may share, in order, and byContent finds one again.
	parts     []*part
	byContent map[string]*part
	common    *part
	skipped   []string
}

func newDraft(options Options) *draft {
	d := &draft{Options: options, toolNames: nameSet{wire.StatusTool: true, wire.HistoryTool: true}, anchors: nameSet{}, byContent: map[string]*part{}}
	d.common = d.define("tool", mapping{{key: "owner", comment: []string{"Say who settles these tools' doubts, such as {role: support}."}}})
	return d
}

func (d *draft) prefixed(name string) string {
	if d.Prefix == "" {
		return name
	}
	return d.Prefix + "_" + name
}

// addTool puts the notes above the tool's keys, where a hint becomes a key once its # is removed.
func (d *draft) addTool(name string, notes []string, keys mapping) {
	keys = append(mapping{{key: mergeKey, value: d.common, comment: notes}}, keys...)
	d.tools = append(d.tools, entry{key: d.toolNames.claim(d.prefixed(name), notInName), value: keys})
}

func (d *draft) skip(name string, why error) {
	d.skipped = append(d.skipped, oneLine(name)+": "+oneLine(why.Error()))
}

// finish writes the draft under some lines of comment.
func (d *draft) finish(heading []string) (*Result, error) {
	if len(d.tools) == 0 {
		return nil, errors.New(strings.Join(append([]string{"there is no tool to import"}, d.skipped...), "\n"))
	}
	heading = append(heading, "Each tool counts as a write with no key until you say more. A line that ends in \"confirm\" is only the source's hint:",
		"remove its first # if the provider promises it, since a wrong one can repeat an effect.")
	for _, line := range d.skipped {
		heading = append(heading, "Left out: "+line)
	}
	text, err := d.encode(heading)
	if err != nil {
		return nil, err
	}
	if err := config.CheckBounds(text); err != nil {
		return nil, fmt.Errorf("these tools are too large for one file, since %w; import fewer at a time", err)
	}
	result := &Result{YAML: string(text), Skipped: d.skipped}
	for _, tool := range d.tools {
		result.Tools = append(result.Tools, tool.key)
	}
	return result, nil
}

func hint(setting, reason string) string { return setting + "  # " + reason + "; confirm" }

var (
	notInName       = regexp.MustCompile(`[^A-Za-z0-9_-]+`)
	notInIdentifier = regexp.MustCompile(`[^A-Za-z0-9_]+`)
)

// A nameSet has the names that are taken.
type nameSet map[string]bool

// claim takes a free name that is like the wanted one, has at most maxName characters, and none that is unwanted.
func (s nameSet) claim(wanted string, unwanted *regexp.Regexp) string {
	base := strings.Join(strings.Fields(unwanted.ReplaceAllString(wanted, " ")), "_")
	if base == "" {
		base = "unnamed"
	}
	name := base[:min(len(base), maxName)]
	for n := 2; s[name]; n++ {
		suffix := "_" + strconv.Itoa(n)
		name = base[:min(len(base), maxName-len(suffix))] + suffix
	}
	s[name] = true
	return name
}
