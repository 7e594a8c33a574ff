package config

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

var (
	jsonNumber   = regexp.MustCompile(`^-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?$`)
	yamlError    = regexp.MustCompile(`(?s)^yaml: (?:line (\d+): )?(.*)$`)
	slashComment = regexp.MustCompile(`(?m)^\s*//`)
	// bareExpansion is ${…} with no quotes inside [ ] or { }, where YAML reads its brace as structure.
	bareExpansion = regexp.MustCompile(`[\[{,:]\s*\$\{`)
)

type yamlReader struct {
	*loader
	lines []string
	nodes int
}

func (l *loader) parseYAML(text []byte) *node {
	r := &yamlReader{loader: l, lines: strings.Split(string(text), "\n")}
	var root *node
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		err := decoder.Decode(&document)
		switch {

		case errors.Is(err, io.EOF):
			return root
		case err != nil:
			r.failSyntax(err)
			return nil
		}
		n := r.node(document.Content[0], 0)
		switch {
		case r.nodes > maxNodes:
			l.failAt(n.line, "with its aliases spelled out the file has more than %d values or %d levels; look for an alias inside its own anchor", maxNodes, maxDepth)
			return nil
		case n.kind == nullKind: // a stray ---
		case root != nil:
			l.failAt(document.Line, "a second YAML document begins here; remove the --- and keep one")
			return nil
		default:
			root = n
		}
	}
}

func (r *yamlReader) failSyntax(err error) {
	line, message := 1, err.Error()
	if match := yamlError.FindStringSubmatch(message); match != nil {
		line, _ = strconv.Atoi(match[1])
		line, message = max(line, 1), match[2]
	}
	// The parser often names the line before the fault.
	near := strings.Join(r.lines[min(line-1, len(r.lines)):min(line+1, len(r.lines))], "\n")
	sofar := strings.Join(r.lines[:min(line+1, len(r.lines))], "\n")
	cure := "check the indentation here, and put quotes around any value that holds \": \", \" #\" or {{ }}"
	switch {
	case strings.HasPrefix(near, "\t"), strings.Contains(near, "\n\t"):
		cure = "indent with spaces, not tabs"
	case strings.HasPrefix(near, "```"):
		cure = "remove the ``` lines that were copied with it"
	case strings.Contains(sofar, ":\u00a0"), strings.Contains(sofar, "\n\u00a0"):
		cure = "replace the no-break space, as web pages have, with a plain one"
	case slashComment.MatchString(sofar):
		cure = "begin a comment with #, not //"
	case strings.Contains(message, "expected ','") && bareExpansion.MatchString(near):
		cure = `inside { } or [ ], put quotes around "${…}"`
	case strings.Contains(message, "unknown anchor"):
		message, cure = "an alias names no anchor", `define it first, or put quotes around a value that begins with "*"`
		for i, text := range r.lines {
			if name := strings.Split(err.Error(), "'"); len(name) > 1 && strings.Contains(text, "*"+name[1]) {
				line = i + 1
				break
			}
		}
	}
	r.failAt(line, "this is not YAML: %s; %s", message, cure)
}

func (r *yamlReader) node(y *yaml.Node, depth int) *node {
	n := &node{line: y.Line}
	r.nodes++
	if r.nodes > maxNodes || depth > maxDepth {
		r.nodes = maxNodes + 1
		return n
	}
	if r.tagged(y) {
		return r.refuse(n, `YAML takes a leading "!" for a tag and drops it; put quotes around the value`)
	}
	switch y.Kind {
	case yaml.AliasNode:
		return r.node(y.Alias, depth+1)
	case yaml.SequenceNode:
		n.kind = listKind
		for _, item := range y.Content {
			n.items = append(n.items, r.node(item, depth+1))
		}
	case yaml.MappingNode:
		return r.mapping(n, y, depth)
	default:
		n.kind, n.text = scalarKind(y), y.Value
	}
	return n
}

func (r *yamlReader) refuse(n *node, why string) *node {
	r.failAt(n.line, "%s", why)
	return &node{kind: stringKind, line: n.line, reported: true}
}

// tagged looks at the source, because the parser keeps no trace of the "!" in
// `absent: ! response.body.has_more`, and without it the rule means its opposite.
func (r *yamlReader) tagged(y *yaml.Node) bool {
	if y.Style&yaml.TaggedStyle != 0 {
		return !strings.Contains("!!str !!int !!float !!bool !!null !!map !!seq ", y.Tag+" ") || !strings.HasPrefix(y.Tag, "!!")
	}
	if y.Kind != yaml.ScalarNode || y.Line > len(r.lines) {
		return false
	}
	source, column := r.lines[y.Line-1], 0
	if !strings.Contains(source, "!") {
		return false
	}
	for at := range source {
		column++
		if column == y.Column {
			return strings.HasPrefix(strings.TrimSpace(strings.TrimPrefix(source[at:], "&"+y.Anchor)), "!")
		}
	}
	return false
}

func scalarKind(y *yaml.Node) kind {
	switch tag := y.ShortTag(); {
	case tag == "!!null":
		return nullKind
	case tag == "!!bool":
		return boolKind
	case (y.Style == 0 || tag != "!!str") && jsonNumber.MatchString(y.Value): // even one too large for YAML
		return numberKind
	case tag == "!!int", tag == "!!float":
		return oddNumberKind
	}
	return stringKind
}

func (r *yamlReader) mapping(n *node, y *yaml.Node, depth int) *node {
	n.kind = mapKind
	lines := map[string]int{}
	var merged []*node
	for i := 0; i+1 < len(y.Content); i += 2 {
		key := y.Content[i]
		if key.Kind != yaml.ScalarNode {
			return r.refuse(n, "a key must be plain text; put quotes around a value that begins with {{")
		}
		child := r.node(y.Content[i+1], depth+1)
		switch {
		case key.ShortTag() != "!!merge":
			r.add(n, lines, entry{key.Value, key.Line, child})
		case child.kind == listKind:
			merged = append(merged, child.items...)
		default:
			merged = append(merged, child)
		}
	}
	for _, source := range merged {
		if source.kind != mapKind && r.nodes <= maxNodes {
			r.failAt(source.line, "<< merges only mappings, such as *name")
		}
		for _, e := range source.entries {
			if _, overridden := lines[e.key]; !overridden {
				r.add(n, lines, e)
			}
		}
	}
	return n
}
