package config

import (
	"bytes"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Expand checks a file, and returns it as YAML with its presets and aliases
// spelled out and each ${…} left as it is. A secret that is written in the file
// itself gives way to a stand-in that names its place, and hidden is how many did.
func Expand(path string) (text []byte, hidden int, err error) {
	data, err := maxFile.ReadFile(path)
	if err != nil {
		return nil, 0, err
	}
	config, err := Parse(path, data)
	if err != nil {
		return nil, 0, err
	}
	defer config.Close()
	l := &loader{name: path, folder: filepath.Dir(path), secrets: config.Secrets, config: config}
	root := l.parse(data)
	for _, member := range (value{loader: l, node: root}).section().get("tools").members() {
		if !applyPreset(member.value) {
			return nil, 0, l.failure()
		}
	}
	root.entries = slices.DeleteFunc(root.entries, func(e entry) bool { return strings.HasPrefix(e.key, "x-") })
	r := newRedactor(config.Secrets)
	r.walk(root, nil)

	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	err = errors.Join(encoder.Encode(root.yaml()), encoder.Close())
	return out.Bytes(), len(r.standIns), err
}

func (n *node) yaml() *yaml.Node {
	y := &yaml.Node{Kind: yaml.ScalarNode, Value: n.text}
	switch n.kind {
	case mapKind:
		y.Kind = yaml.MappingNode
		for _, e := range n.entries {
			y.Content = append(y.Content, yamlString(e.key), e.node.yaml())
		}
	case listKind:
		y.Kind, y.Style = yaml.SequenceNode, yaml.FlowStyle
		for _, item := range n.items {
			y.Content = append(y.Content, item.yaml())
			if item.kind == mapKind || item.kind == listKind {
				y.Style = 0
			}
		}
	case stringKind:
		return yamlString(n.text)
	case nullKind:
		y.Value = "null"
	case numberKind, oddNumberKind, boolKind:
	}
	return y
}

// yamlString quotes what the encoder would leave bare and this package would read as something else,
// and whatever is not plain ASCII, since a terminal's escapes for it keep their meaning only in double quotes.
func yamlString(text string) *yaml.Node {
	y := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
	if text == "<<" || jsonNumber.MatchString(text) || strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }) {
		y.Style = yaml.DoubleQuotedStyle
	}
	return y
}
