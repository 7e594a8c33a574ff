package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/semelhq/semel/internal/text/suggest"
)

// A value is a place in the file, which may be empty. Its methods record what is
// wrong and return something harmless, so that reading goes on.
type value struct {
	*loader
	// node is nil if the key is not there.
	node *node
	path string
	// line is the key's, or its section's if it is not there.
	line int
}

// given is false of null, too.
func (v value) given() bool { return v.node != nil && v.node.kind != nullKind }

func (v value) is(k kind) bool { return v.node != nil && v.node.kind == k }

func (v value) say(format string, args ...any) problem {
	text := fmt.Sprintf(format, args...)
	if v.path != "" {
		text = v.path + ": " + text
	}
	return problem{v.line, text}
}

// fail records a problem, unless this scalar has one already.
func (v value) fail(format string, args ...any) {
	if v.node != nil {
		if v.node.reported {
			return
		}
		v.node.reported = v.node.kind != mapKind && v.node.kind != listKind
	}
	v.problems = append(v.problems, v.say(format, args...))
}

func (v value) warn(format string, args ...any) {
	v.warnings = append(v.warnings, v.say(format, args...))
}

// required records that the value is missing, and why it is needed.
func (v value) required(cure string) value {
	if !v.given() {
		v.fail("is missing; %s", cure)
	}
	return v
}

func (v value) child(e entry) value {
	return value{v.loader, e.node, strings.TrimPrefix(v.path+"."+e.key, "."), e.line}
}

// A named is a member of a mapping whose keys the author chooses.
type named struct {
	name string
	value
}

func (v value) members() (members []named) {
	if v.given() && !v.is(mapKind) {
		v.fail("must be a mapping of keys to values, such as {key: value}")
	}
	if v.is(mapKind) {
		for _, e := range v.node.entries {
			members = append(members, named{e.key, v.child(e)})
		}
	}
	return members
}

// items takes a lone value as a list of one.
func (v value) items() (items []value) {
	if v.given() && !v.is(listKind) {
		return []value{v}
	}
	if v.is(listKind) {
		for i, item := range v.node.items {
			items = append(items, value{v.loader, item, fmt.Sprintf("%s[%d]", v.path, i+1), item.line})
		}
	}
	return items
}

// A section is a mapping with fixed keys. They are the ones that get asks for,
// and done refuses the rest, so that no key can be accepted and then ignored.
type section struct {
	value
	unread []named
	known  []string
}

func (v value) section() *section { return &section{value: v, unread: v.members()} }

func (s *section) get(key string) value {
	if !slices.Contains(s.known, key) {
		s.known = append(s.known, key)
	}
	if s.is(mapKind) {
		if i := s.node.find(key); i >= 0 {
			return s.child(s.node.entries[i])
		}
	}
	missing := s.child(entry{key: key, line: s.line})
	if s.given() && !s.is(mapKind) {
		missing.node = &node{reported: true}
	}
	return missing
}

func (s *section) done() {
	for _, member := range s.unread {
		// A top-level x- key is a home for anchors.
		if slices.Contains(s.known, member.name) || s.path == "" && strings.HasPrefix(member.name, "x-") {
			continue
		}
		at := value{loader: s.loader, path: s.path, line: member.line}
		if strings.Contains(member.name, "@") { // it may be the end of a password
			at.fail("has an unknown key with an @ in it; inside { }, put quotes around a URL")
			continue
		}
		at.fail("unknown key %.80q; %s", member.name, suggest.Hint(member.name, s.known))
	}
}
