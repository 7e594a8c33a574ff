package config

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
)

var (
	// namedSections have a part for each member. Any other section is one part.
	namedSections = []string{"agents", "budgets", "operators", "tools", "workers"}
	// controlKeys, in a member of those, say who may do what and how much. They hold no secret.
	controlKeys = []string{"approval", "limits", "max", "over", "owner", "roles", "runs", "tools", "window"}
)

// A part is what is named when a configuration changes: a section, or a member of one, such as tools.refund.
type part struct {
	// exact covers every value and file that the part brings in. It never leaves the process.
	exact [sha256.Size]byte
	// public covers the part as `semel check --expand` prints it, and so no secret. Only under controlKeys is ${…} expanded.
	public string
}

// partOf names the part that holds a path of keys.
func partOf(path string) string {
	keys := strings.SplitN(path, ".", 3)
	if len(keys) > 1 && slices.Contains(namedSections, keys[0]) {
		return keys[0] + "." + keys[1]
	}
	return keys[0]
}

// readParts is given a file whose presets have been spelled out.
func (l *loader) readParts(root *node) map[string]part {
	parts := map[string]part{}
	texts := map[string][]string{}
	for _, r := range l.readings {
		texts[r.part] = append(texts[r.part], l.files[r.path])
	}
	add := func(n *node, path ...string) {
		name := strings.Join(path, ".")
		exact, public := sha256.New(), sha256.New()
		l.writeNode(exact, n, true)
		_, _ = fmt.Fprintf(exact, "%q", slices.Compact(slices.Sorted(slices.Values(texts[partOf(name)])))) // A hash never fails to write.
		hidden := n.unmarked()
		newRedactor(l.secrets).walk(hidden, path)
		l.writeNode(public, hidden, false)
		for _, key := range controlKeys {
			if i := hidden.find(key); i >= 0 && len(path) > 1 {
				l.writeNode(public, hidden.entries[i].node, true)
			}
		}
		parts[name] = part{[sha256.Size]byte(exact.Sum(nil)), hex.EncodeToString(public.Sum(nil)[:8])}
	}
	for _, section := range root.entries {
		switch {
		case strings.HasPrefix(section.key, "x-"):
		case !slices.Contains(namedSections, section.key):
			add(section.node, section.key)
		default:
			if section.key == "agents" { // An empty list of agents is not the same as none.
				add(&node{}, section.key)
			}
			for _, member := range section.node.entries {
				add(member.node, section.key, member.key)
			}
		}
	}
	return parts
}

// writeNode gives the same text for two nodes only if they say the same, whatever the order of their keys.
func (l *loader) writeNode(w io.Writer, n *node, expand bool) {
	text := n.text
	if expand {
		text = expansion.ReplaceAllStringFunc(text, func(written string) string {
			if !strings.HasPrefix(written, "${") {
				return written
			}
			brought, _ := value{loader: &loader{folder: l.folder, files: l.files}}.resolve(written[2 : len(written)-1]) // The file has been checked.
			return brought
		})
	}
	_, _ = fmt.Fprintf(w, "%d %q %d %d ", n.kind, text, len(n.items), len(n.entries))
	for _, item := range n.items {
		l.writeNode(w, item, expand)
	}
	for _, e := range slices.SortedFunc(slices.Values(n.entries), func(a, b entry) int { return strings.Compare(a.key, b.key) }) {
		_, _ = fmt.Fprintf(w, "%q ", e.key)
		l.writeNode(w, e.node, expand)
	}
}

// ChangesSince names the parts that were added, changed or removed since an earlier configuration of this process. A new secret is a change.
func (c *Config) ChangesSince(earlier *Config) []Change { return Changes(earlier.parts, c.parts) }

// Outline has a digest of each part, by name. No secret goes into one, so it may be stored.
func (c *Config) Outline() map[string]string {
	outline := map[string]string{}
	for name, p := range c.parts {
		outline[name] = p.public
	}
	return outline
}

// A Change says that a part, such as tools.refund, was added, changed or removed.
type Change struct{ Part, How string }

func (c Change) String() string { return c.Part + " " + c.How }

// Changes says in order how two sets of parts differ.
func Changes[P comparable](before, after map[string]P) (changes []Change) {
	both := map[string]P{}
	maps.Copy(both, before)
	maps.Copy(both, after)
	for _, name := range slices.Sorted(maps.Keys(both)) {
		was, existed := before[name]
		is, exists := after[name]
		switch {
		case was == is:
		case !existed:
			changes = append(changes, Change{name, "added"})
		case !exists:
			changes = append(changes, Change{name, "removed"})
		default:
			changes = append(changes, Change{name, "changed"})
		}
	}
	return changes
}
