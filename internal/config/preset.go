package config

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/semelhq/semel/internal/config/preset"
	"github.com/semelhq/semel/internal/text/suggest"
)

const baseURL = "base_url"

// blank is where a preset takes a parameter, with the slash that may follow.
var blank = regexp.MustCompile(`\$\((\w+)\)(/?)`)

// An argument is a parameter's value as the file has it, with its ${…} still in
// it. It is read where it lands, as if it had been written there, so a secret
// stays one and what ${…} brings in is never a template.
type argument struct {
	written string
	line    int
	// slashed says that the value ends in a slash, once expanded.
	slashed bool
}

// applyPreset rewrites a tool that names a preset as one that does not. It is
// false if that could not be done, and then the reason has been recorded.
func applyPreset(v value) bool {
	if !v.is(mapKind) {
		return true
	}
	s := v.section()
	name, with := s.get("preset"), s.get("with")
	if !name.given() {
		if with.given() {
			with.fail("gives a preset its parameters, but the tool has none; add preset: with one of %s", strings.Join(preset.Names(), ", "))
		}
		return !with.given()
	}
	chosen := name.text("")
	p := preset.Find(chosen)
	if p == nil {
		name.fail("there is no preset %s; %s", name.written(), suggest.Hint(chosen, preset.Names()))
		return false
	}
	if with.node == nil {
		with.line = name.line
	}
	before := len(v.problems)
	arguments := readArguments(with, p)
	file := v.parseYAML(p.Source)
	if len(v.problems) > before {
		return false
	}
	base := file.entries[file.find("tool")].node
	for _, parameter := range p.Parameters {
		if _, given := arguments[parameter.Name]; !given {
			base.entries = slices.DeleteFunc(base.entries, func(e entry) bool { return e.key == parameter.Enables })
		}
	}
	base.fill(arguments, name.line)
	if url := s.get("http").section().get("url"); url.given() && base.find("lookup") >= 0 && s.get("lookup").node == nil && !with.section().get(baseURL).given() {
		url.warn("does not move the preset's lookup, which still goes to the provider; set with.base_url to move both")
	}
	v.node.entries = slices.DeleteFunc(v.node.entries, func(e entry) bool { return e.key == "preset" || e.key == "with" })
	*v.node = *overlay(base, v.node, nil)
	return true
}

func readArguments(with value, p *preset.Preset) map[string]argument {
	s := with.section()
	defer s.done()
	arguments := map[string]argument{}
	for _, parameter := range p.Parameters {
		v := s.get(parameter.Name)
		switch {
		case parameter.Choices != nil:
			readChoice(v, parameter, arguments)
		case v.given():
			arguments[parameter.Name] = readArgument(v, parameter)
		case parameter.Default != "":
			written, _ := fillText(parameter.Default, arguments)
			arguments[parameter.Name] = argument{written: written, line: with.line}
		case parameter.IsRequired():
			v.required("give " + parameter.About)
		}
	}
	return arguments
}

// readChoice adds a parameter's choice to the arguments, with the blanks that the choice fills.
func readChoice(v value, parameter preset.Parameter, arguments map[string]argument) {
	chosen := v.text(parameter.Default)
	blanks, known := parameter.Choices[chosen]
	if !known {
		v.fail("cannot be %s; %s", v.written(), suggest.Hint(chosen, slices.Sorted(maps.Keys(parameter.Choices))))
		return
	}
	arguments[parameter.Name] = argument{written: chosen}
	for name, text := range blanks {
		arguments[name] = argument{written: text}
	}
}

// readArgument checks a value here, so that its fault is told once and under the name that the file uses.
func readArgument(v value, parameter preset.Parameter) argument {
	var text string
	if parameter.Secret {
		text = v.credential()
	} else {
		text = v.text("")
	}
	switch {
	case strings.Contains(v.node.text, "{{"):
		v.fail("is plain text and cannot hold {{ }}; to use a template, override the key under http that takes it")
	case parameter.Name == baseURL:
		if u := v.webURL(text); u != nil && (u.User != nil || strings.ContainsAny(text, "?#")) {
			v.fail("cannot have a password, a query or a fragment; give a scheme, a host and any prefix of the path")
		}
	case strings.TrimSpace(text) == "":
		v.fail("is empty; give %s", parameter.About)
	case !regexp.MustCompile(parameter.Pattern).MatchString(text):
		v.fail("has the wrong form; give %s", parameter.About)
	}
	return argument{v.node.text, v.line, strings.HasSuffix(text, "/")}
}

// fillText makes one pass, so an argument is never searched for blanks. Line is the last argument's, or 0.
func fillText(text string, arguments map[string]argument) (filled string, line int) {
	filled = blank.ReplaceAllStringFunc(text, func(found string) string {
		match := blank.FindStringSubmatch(found)
		a := arguments[match[1]]
		line = a.line
		if a.slashed {
			return a.written
		}
		return a.written + match[2]
	})
	return filled, line
}

// fill also moves a preset's nodes to lines of the file, where a message can point.
func (n *node) fill(arguments map[string]argument, line int) {
	var from int
	n.text, from = fillText(n.text, arguments)
	if from > 0 {
		line = from
	}
	n.line = line
	for _, item := range n.items {
		item.fill(arguments, line)
	}
	for i, e := range n.entries {
		e.node.fill(arguments, line)
		n.entries[i].key, _ = fillText(e.key, arguments)
		n.entries[i].line = e.node.line
	}
}

// overlay merges mappings key by key, where null removes a key, and lets any other value replace the
// preset's. Rules are added in front: without the preset's last ones, any 2xx would be a success.
func overlay(base, own *node, path []string) *node {
	if slices.Equal(path, []string{"classify"}) {
		rules := own.items
		if own.kind != listKind {
			rules = []*node{own}
		}
		return &node{kind: listKind, line: own.line, items: slices.Concat(rules, base.items)}
	}
	if base.kind != mapKind || own.kind != mapKind {
		return own
	}
	headers := len(path) > 1 && slices.Equal(path[len(path)-2:], []string{"http", "headers"})
	merged := &node{kind: mapKind, line: own.line}
	rest := slices.Clone(own.entries)
	for _, e := range base.entries {
		i := slices.IndexFunc(rest, func(o entry) bool { return o.key == e.key || headers && strings.EqualFold(o.key, e.key) })
		if i < 0 {
			merged.entries = append(merged.entries, e)
			continue
		}
		if o := rest[i]; o.node.kind != nullKind {
			merged.entries = append(merged.entries, entry{o.key, o.line, overlay(e.node, o.node, append(slices.Clip(path), e.key))})
		}
		rest = slices.Delete(rest, i, i+1)
	}
	if slices.Equal(path, []string{"input"}) || slices.Equal(path, []string{"input", "properties"}) {
		// A null is no schema, so here it can only mean to remove a key that the preset does not have.
		rest = slices.DeleteFunc(rest, func(o entry) bool { return o.node.kind == nullKind })
	}
	merged.entries = append(merged.entries, rest...)
	return merged
}
