package toolimport

import (
	"bytes"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/semelhq/semel/internal/text/terminal"
)

const (
	// maxComment bounds the source's words in one line of comment.
	maxComment = 200
	// minShared is the size in bytes of the smallest value that is worth an anchor.
	minShared = 60

	// mergeKey is YAML's, but only in a mapping. In a schema it is a name like any other.
	mergeKey = "<<"
)

// A mapping keeps its order. Its values are JSON values, mappings, parts and expandable texts.
type mapping []entry

type entry struct {
	key     string
	value   any
	comment []string
}

// An expandable is a text whose ${…} is meant. In any other it is escaped.
type expandable string

func escapeExpansions(text string) string { return strings.ReplaceAll(text, "${", "$${") }

// A part is a value that is written once, under an anchor, if it has two uses.
type part struct {
	name  string
	value any
	uses  int
	// anchored is nil until the part has been written.
	anchored *yaml.Node
}

// define makes a part that has an anchor however few use it, as a place for the user's own settings.
func (d *draft) define(name string, value any) *part {
	p := &part{name: name, value: value, uses: 2}
	d.parts = append(d.parts, p)
	return p
}

// share gives equal JSON values one part.
func (d *draft) share(name string, value any) any {
	content, err := json.Marshal(value)
	if err != nil || len(content) < minShared {
		return value
	}
	p := d.byContent[string(content)]
	if p == nil {
		p = &part{name: name, value: value}
		d.byContent[string(content)] = p
		d.parts = append(d.parts, p)
	}
	p.uses++
	return p
}

func (d *draft) encode(heading []string) ([]byte, error) {
	shared := &yaml.Node{Kind: yaml.MappingNode}
	for _, p := range d.parts {
		if p.uses > 1 {
			p.anchored = toNode(p.value)
			p.anchored.Anchor = d.anchors.claim(d.prefixed(p.name), notInName)
			shared.Content = append(shared.Content, textNode(p.anchored.Anchor), p.anchored)
		}
	}
	root := &yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{textNode("x-" + d.prefixed("shared")), shared, textNode("tools"), toNode(d.tools)}}
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	if err := encoder.Encode(&yaml.Node{Kind: yaml.DocumentNode, HeadComment: commentOf(heading), Content: []*yaml.Node{root}}); err != nil {
		return nil, err
	}
	err := encoder.Close()
	return out.Bytes(), err
}

func toNode(value any) *yaml.Node {
	switch v := value.(type) {
	case *part:
		if v.anchored == nil {
			return toNode(v.value)
		}
		return &yaml.Node{Kind: yaml.AliasNode, Value: v.anchored.Anchor, Alias: v.anchored}
	case mapping:
		node := &yaml.Node{Kind: yaml.MappingNode}
		for _, e := range v {
			key := textNode(e.key)
			if e.key == mergeKey {
				key = bareNode(mergeKey)
			}
			key.HeadComment = commentOf(e.comment)
			node.Content = append(node.Content, key, toNode(e.value))
		}
		return node
	case map[string]any:
		node := &yaml.Node{Kind: yaml.MappingNode}
		for _, name := range slices.Sorted(maps.Keys(v)) {
			node.Content = append(node.Content, textNode(name), toNode(v[name]))
		}
		return node
	case []any:
		return listNode(v)
	case string:
		return textNode(escapeExpansions(v))
	case expandable:
		return textNode(string(v))
	case json.Number:
		return bareNode(string(v))
	case bool:
		return bareNode(strconv.FormatBool(v))
	}
	return bareNode("null")
}

// listNode puts a list of single values on one line.
func listNode(items []any) *yaml.Node {
	node := &yaml.Node{Kind: yaml.SequenceNode, Style: yaml.FlowStyle}
	for _, item := range items {
		inner := toNode(item)
		if inner.Kind != yaml.ScalarNode {
			node.Style = 0
		}
		node.Content = append(node.Content, inner)
	}
	return node
}

func bareNode(text string) *yaml.Node { return &yaml.Node{Kind: yaml.ScalarNode, Value: text} }

var plainText = regexp.MustCompile(`^[A-Za-z_$][A-Za-z0-9_ ./-]*$`)

// textNode quotes all but the plainest text, since only double quotes can spell every character with an escape.
func textNode(text string) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
	if !plainText.MatchString(text) {
		node.Style = yaml.DoubleQuotedStyle
	}
	return node
}

// commentOf escapes whatever YAML or a terminal would take for the end of a line.
func commentOf(lines []string) string {
	var comment []string
	for _, line := range lines {
		comment = append(comment, "# "+terminal.Line(line))
	}
	return strings.Join(comment, "\n")
}

// oneLine makes some of the source's words fit for a comment.
func oneLine(text string) string {
	return terminal.Cut(strings.Join(strings.Fields(text), " "), maxComment)
}
