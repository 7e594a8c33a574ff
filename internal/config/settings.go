package config

import "cmp"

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
