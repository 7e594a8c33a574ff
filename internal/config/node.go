package config

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
)

const (
	// maxNodes bounds a file with its aliases spelled out.
	maxNodes = 200_000
	maxDepth = 100
)

type kind uint8

const (
	nullKind kind = iota
	stringKind
	numberKind
	// oddNumberKind is a number to YAML but not to JSON, such as 007 or 0x1F.
	oddNumberKind
	boolKind
	listKind
	mapKind
)

// A node is a value of the file, with aliases and merges resolved.
type node struct {
	kind    kind
	line    int
	text    string
	items   []*node
	entries []entry
	// reported says that this node's fault has been told, so that its consequences need not be.
	reported bool
}

type entry struct {
	key  string
	line int
	node *node
}

func (n *node) find(key string) int {
	return slices.IndexFunc(n.entries, func(e entry) bool { return e.key == key })
}

// unmarked is a deep copy in which no fault has been reported.
func (n *node) unmarked() *node {
	if n == nil {
		return nil
	}
	copied := *n
	copied.reported, copied.items, copied.entries = false, slices.Clone(n.items), slices.Clone(n.entries)
	for i, item := range n.items {
		copied.items[i] = item.unmarked()
	}
	for i, e := range n.entries {
		copied.entries[i].node = e.node.unmarked()
	}
	return &copied
}

// parse is nil if the file is empty, or cannot be read at all.
func (l *loader) parse(text []byte) *node {
	// YAML refuses some JSON, such as the pair of escapes that spells an emoji.
	if !json.Valid(text) {
		return l.parseYAML(text)
	}
	r := jsonReader{loader: l, text: text, decoder: json.NewDecoder(bytes.NewReader(text)), line: 1}
	r.decoder.UseNumber()
	return r.node()
}

// add refuses a key that the mapping already has, since one of the two would be ignored.
func (l *loader) add(mapping *node, lines map[string]int, e entry) {
	if first, repeated := lines[e.key]; repeated {
		l.failAt(e.line, "the key %.80q is repeated (first on line %d); give it once", e.key, first)
		return
	}
	lines[e.key] = e.line
	mapping.entries = append(mapping.entries, e)
}

// A jsonReader reads a document that is known to be valid.
type jsonReader struct {
	*loader
	text    []byte
	decoder *json.Decoder
	offset  int64
	line    int
}

func (r *jsonReader) token() json.Token {
	token, _ := r.decoder.Token()
	end := r.decoder.InputOffset()
	r.line += bytes.Count(r.text[r.offset:end], []byte("\n"))
	r.offset = end
	return token
}

func (r *jsonReader) node() *node {
	token := r.token()
	n := &node{line: r.line}
	switch t := token.(type) {
	case string:
		n.kind, n.text = stringKind, t
	case json.Number:
		n.kind, n.text = numberKind, string(t)
	case bool:
		n.kind, n.text = boolKind, strconv.FormatBool(t)
	case json.Delim:
		if t == '[' {
			for n.kind = listKind; r.decoder.More(); {
				n.items = append(n.items, r.node())
			}
		} else {
			lines := map[string]int{}
			for n.kind = mapKind; r.decoder.More(); {
				key, _ := r.token().(string)
				line := r.line
				r.add(n, lines, entry{key, line, r.node()})
			}
		}
		r.token()
	}
	return n
}

// A Setting is one key of a small file that is not a configuration, with its value as it was written.
type Setting struct {
	Key, Text string
	Line      int
	// Nested says that the value is a list or a mapping, and so has no Text.
	Nested bool
}

// ParseSettings reads a YAML or JSON mapping as strictly as a configuration, but
// expands no ${…}. Any other document has no settings. Name is the file's.
func ParseSettings(name string, text []byte) (settings []Setting, err error) {
	l := &loader{name: name}
	root := l.parse(text)
	if len(l.problems) > 0 {
		return nil, l.failure()
	}
	for _, e := range cmp.Or(root, &node{}).entries {
		settings = append(settings, Setting{e.key, e.node.text, e.line, e.node.kind == listKind || e.node.kind == mapKind})
	}
	return settings, nil
}
