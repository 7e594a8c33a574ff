package mcpdoor

import (
	"bytes"
	"encoding/json"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

const (
	// maxBranches bounds the references and branches that are followed for one tool, which may be endless.
	maxBranches = 256
	// movedName is the entry of $defs that keeps the root's branches, if a reference points into them.
	movedName = "semel_root"
)

// combinators are the keywords that some model APIs refuse at the root of a schema, with every other tool of the request.
var combinators = []string{"allOf", "anyOf", "oneOf"}

// A flattener gathers the arguments that one schema spreads over references and branches.
type flattener struct {
	document json.RawMessage
	followed int
}

// flatten gives a schema whose root names all its arguments itself.
func flatten(root object) object {
	if !slices.ContainsFunc(root, func(m member) bool { return m.name == "$ref" || slices.Contains(combinators, m.name) }) {
		return root.without("not").without("enum")
	}
	f := &flattener{document: root.join()}
	return keepReferredBranches(f.flatten(f.document).without("not").without("enum"), root)
}

func (f *flattener) flatten(raw json.RawMessage) object {
	f.followed++
	if f.followed > maxBranches {
		return nil
	}
	schema := split(raw)
	if reference := schema.text("$ref"); reference != "" {
		schema = schema.without("$ref")
		target := f.flatten(f.resolve(reference))
		schema = requireBoth(schema, target)
		for _, m := range target { // The target is the whole schema, so its other keywords hold too.
			if schema.get(m.name) == nil && !slices.Contains([]string{"$id", "$anchor", "$defs", "definitions"}, m.name) {
				schema = append(schema, m)
			}
		}
	}
	for _, keyword := range combinators {
		var branches []object
		for _, branch := range items(schema.get(keyword)) {
			if flat := f.flatten(branch); string(branch) != "false" && admitsObject(flat) {
				branches = append(branches, flat)
			}
		}
		schema = schema.without(keyword)
		if keyword != "allOf" {
			branches = []object{anyOf(branches)}
		}
		for _, branch := range branches {
			schema = requireBoth(schema, branch)
		}
	}
	return schema
}

// resolve is nil unless a reference is a pointer into the document, or names one of its definitions.
func (f *flattener) resolve(reference string) json.RawMessage {
	pointer, err := url.PathUnescape(reference)
	path, isLocal := strings.CutPrefix(pointer, "#/")
	if err != nil || !isLocal {
		return f.definitionNamed(reference)
	}
	at := f.document
	for name := range strings.SplitSeq(path, "/") {
		list := items(at)
		if i, err := strconv.Atoi(name); err == nil && i >= 0 && i < len(list) {
			at = list[i]
		} else {
			at = split(at).get(strings.NewReplacer("~1", "/", "~0", "~").Replace(name))
		}
	}
	return at
}

func (f *flattener) definitionNamed(reference string) json.RawMessage {
	root := split(f.document)
	for _, definition := range slices.Concat(split(root.get("$defs")), split(root.get("definitions"))) {
		if schema := split(definition.value); schema.text("$id") == reference || reference != "#" && "#"+schema.text("$anchor") == reference {
			return definition.value
		}
	}
	return nil
}

func admitsObject(schema object) bool {
	types := schema.get("type")
	return types == nil || bytes.Contains(types, []byte(`"object"`))
}

func requiredOf(schema object) (names []string) {
	_ = json.Unmarshal(schema.get("required"), &names) // A list of anything else requires nothing.
	return names
}

// requireBoth adds the arguments and the description of another schema that must hold too.
func requireBoth(schema, other object) object {
	properties := split(schema.get("properties"))
	for _, p := range split(other.get("properties")) {
		if own := properties.get(p.name); own != nil && !bytes.Equal(own, p.value) {
			p.value = encode(map[string][]json.RawMessage{"allOf": {own, p.value}})
		}
		properties = properties.with(p.name, p.value)
	}
	if properties != nil {
		schema = schema.with("properties", properties.join())
	}
	required := requiredOf(schema)
	for _, name := range requiredOf(other) {
		if !slices.Contains(required, name) {
			required = append(required, name)
		}
	}
	if len(required) > 0 {
		schema = schema.with("required", encode(required))
	}
	if more := other.text("description"); more != "" {
		schema = schema.with("description", encode(strings.TrimSpace(schema.text("description")+" "+more)))
	}
	return schema
}

// anyOf has the arguments of all the branches, and requires those that all require. Its description tells what else each requires.
func anyOf(branches []object) object {
	if len(branches) == 0 {
		return nil
	}
	var properties object
	forms := map[string][]json.RawMessage{}
	common := requiredOf(branches[0])
	for _, branch := range branches {
		for _, p := range split(branch.get("properties")) {
			if !slices.ContainsFunc(forms[p.name], func(form json.RawMessage) bool { return bytes.Equal(form, p.value) }) {
				forms[p.name] = append(forms[p.name], p.value)
			}
			properties = properties.with(p.name, p.value)
		}
		required := requiredOf(branch)
		common = slices.DeleteFunc(common, func(name string) bool { return !slices.Contains(required, name) })
	}
	for i, p := range properties {
		if len(forms[p.name]) > 1 {
			properties[i].value = encode(map[string][]json.RawMessage{"anyOf": forms[p.name]})
		}
	}
	return object{{"properties", properties.join()}, {"required", encode(common)}, {"description", encode(describeBranches(branches, len(common)))}}
}

// describeBranches is empty if no branch requires more than the number of arguments that all do.
func describeBranches(branches []object, common int) string {
	var sets []string
	differ := false
	for _, branch := range branches {
		names := requiredOf(branch)
		differ = differ || len(names) > common
		for i, name := range names {
			if constant := split(split(branch.get("properties")).get(name)).get("const"); constant != nil {
				names[i] += " = " + string(constant)
			}
		}
		sets = append(sets, "("+strings.Join(names, ", ")+")")
	}
	if !differ {
		return ""
	}
	return "Give one of these sets of arguments: " + strings.Join(sets, " or ") + "."
}

// keepReferredBranches moves the root's branches into $defs, if a reference would otherwise point nowhere.
// Generators write such references where one branch repeats a part of another.
func keepReferredBranches(flat, root object) object {
	moved := false
	redirect := func(schema object) object {
		path, isLocal := strings.CutPrefix(schema.text("$ref"), "#/")
		if keyword, _, _ := strings.Cut(path, "/"); isLocal && slices.Contains(combinators, keyword) {
			moved = true
			return schema.with("$ref", encode("#/$defs/"+movedName+"/"+path))
		}
		return schema
	}
	flat = split(eachSchema(flat.join(), redirect))
	if !moved {
		return flat
	}
	branches := slices.DeleteFunc(root, func(m member) bool { return !slices.Contains(combinators, m.name) })
	return flat.with("$defs", split(flat.get("$defs")).with(movedName, eachSchema(branches.join(), redirect)).join())
}
