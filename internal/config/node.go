package config

import (
	"bytes"
	"encoding/json"
	"slices"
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
