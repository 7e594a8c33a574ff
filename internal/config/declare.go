package config

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/semelhq/semel/internal/core/access"
	"github.com/semelhq/semel/internal/driver/secret"
	"github.com/semelhq/semel/tool"
)

// maxDeclared is the most tools that one worker declares.
const maxDeclared = 100

// Declare compiles the tools that a worker or a guard declares in JSON. Each key that the file gives for a tool replaces the declaration's.
func (c *Config) Declare(actor access.Actor, declarations []byte) (map[string]*tool.Tool, error) {
	l := &loader{name: "the declaration", folder: c.toolsSection.folder, secrets: &secret.Set{}, local: c.toolsSection.local, config: &Config{}}
	var root *node
	if json.Valid(declarations) {
		root = l.parse(declarations)
	}
	if root == nil || root.kind != mapKind || len(root.entries) == 0 || len(root.entries) > maxDeclared {
		return nil, access.Refuse(access.Invalid, `"tools" must be an object with 1 to %d declarations, each under its tool's name`, maxDeclared)
	}
	root.escapeExpansions()
	members := value{loader: l, node: root, path: "tools"}.members()
	known := c.toolNames()
	for _, member := range members {
		known = append(known, member.name)
	}
	tools := map[string]*tool.Tool{}
	for _, member := range members {
		member.checkToolName(member.name)
		inFile := c.entryOf(member.name, l)
		if err := c.checkDeclarer(member, inFile, actor); err != nil {
			return nil, err
		}
		if inFile != nil {
			member.node.entries = slices.DeleteFunc(member.node.entries, func(e entry) bool { return inFile.node.find(e.key) >= 0 })
		}
		if hook := member.section().get("webhook"); hook.given() {
			hook.fail("holds a secret that every executor needs, so code cannot declare it; put it in the tool's entry in semel.yaml")
		}
		if err := c.checkReach(member, actor); err != nil {
			return nil, err
		}
		if undo := member.section().get("undo").section().get("tool"); undo.given() {
			known = append(known, undo.text("")) // The actor may run it, and another of its programs may be the one that declares it.
		}
		if inFile != nil {
			member.node.entries = append(member.node.entries, inFile.node.entries...)
		}
		tools[member.name] = readWorkerTool(member, known)
	}
	if len(l.problems) > 0 {
		texts := make([]string, min(len(l.problems), maxProblems))
		for i := range texts {
			texts[i] = l.problems[i].text
		}
		return nil, access.Refuse(access.Invalid, "%s", strings.Map(printable, c.Secrets.Scrub(l.secrets.Scrub(strings.Join(texts, "; ")))))
	}
	return tools, nil
}

// escapeExpansions keeps a declaration from reading the executor's environment and files.
func (n *node) escapeExpansions() {
	n.text = strings.ReplaceAll(n.text, "${", "$${")
	for _, item := range n.items {
		item.escapeExpansions()
	}
	for _, e := range n.entries {
		e.node.escapeExpansions()
	}
}

// entryOf is a copy of what the file says of a tool, or nil.
func (c *Config) entryOf(name string, l *loader) *section {
	if !c.toolsSection.is(mapKind) || c.toolsSection.node.find(name) < 0 {
		return nil
	}
	return c.toolsSection.child(c.toolsSection.node.entries[c.toolsSection.node.find(name)]).copyFor(l).section()
}

// checkDeclarer refuses a tool that the file gives to another.
func (c *Config) checkDeclarer(declared named, inFile *section, actor access.Actor) error {
	switch {
	case c.Tools[declared.name] != nil:
		return access.Refuse(access.Forbidden, "the configuration has Semel call the tool %q itself; give the function another name", declared.name)
	case !declared.is(mapKind):
		return access.Refuse(access.Invalid, "tools.%.200s must be an object; give {} for the defaults", declared.name)
	case inFile != nil && actor.Worker && inFile.get("worker").text("") != actor.Name:
		return access.Refuse(access.Forbidden, "the configuration gives the tool %q to another worker than %s", declared.name, actor.Name)
	}
	return nil
}

// checkReach keeps a declaration from reaching tools that its author may not run. An undo needs
// no permission, and a call in a group can make another tool's call a duplicate, or use up its limits. Only the file may say such things.
func (c *Config) checkReach(declared named, actor access.Actor) error {
	const cure = "; say that in the tool's entry in the configuration"
	s := declared.section()
	if undo := s.get("undo").section().get("tool"); undo.given() && !actor.MayRun(undo.text("")) {
		return access.Refuse(access.Forbidden, "%s may not run the tool %s, so its code cannot make that an undo"+cure, actor.Name, undo.written())
	}
	for key, groupOf := range map[string]func(*tool.Tool) string{
		"same_effect": func(t *tool.Tool) string { return cmp.Or(t.Policy.Twins.Group, t.Name) },
		"limits":      func(t *tool.Tool) string { return t.Policy.Limits.Group },
	} {
		if !s.get(key).is(mapKind) || !s.get(key).section().get("group").given() {
			continue
		}
		group := s.get(key).section().get("group").text("")
		for _, tools := range []map[string]*tool.Tool{c.Tools, c.WorkerTools} {
			for name, t := range tools {
				if groupOf(t) == group && !actor.MayRun(name) {
					return access.Refuse(access.Forbidden, "the %s group %q has tools that %s may not run, so its code cannot join that"+cure, key, group, actor.Name)
				}
			}
		}
	}
	return nil
}

// copyFor leaves out the marks that an earlier reading made, so that each reading tells its own problems.
func (v value) copyFor(l *loader) value {
	v.loader, v.node = l, v.node.unmarked()
	return v
}
