package argschema

import (
	"maps"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// maxTriedRefs bounds the references that are no plain pointers and are kept. Each costs a compilation of the whole schema.
const maxTriedRefs = 20

type repairer struct {
	root map[string]any
	// meta is the schema of schemas in the root's draft.
	meta *jsonschema.Schema
	// removed has a pointer to each thing that was left out.
	removed []string
}

// Repair turns somebody else's schema into plain JSON Schema, in place, and gives a pointer to each keyword that
// it had to remove. The result refuses nothing that the original allows. Its numbers must be [json.Number].
func Repair(root map[string]any) (removed []string) {
	translateOpenAPI(root)
	if _, oversized := oversizedNumber(root); !oversized && compiles(root) {
		return nil
	}
	r := &repairer{root: root}
	r.chooseDraft()
	ids := map[string]bool{}
	for _, p := range placesIn(root) {
		r.removeInvalidKeywords(p)
		r.removeRepeatedIDs(p, ids)
	}
	r.removeBrokenRefs()
	r.relaxNegations()
	r.removeBrokenRefs() // Some may have pointed into a negation.
	slices.Sort(r.removed)
	return slices.Compact(r.removed)
}

func (r *repairer) remove(p place, keywords ...string) {
	for _, keyword := range keywords {
		if _, given := p.schema[keyword]; given {
			delete(p.schema, keyword)
			r.removed = append(r.removed, p.pointer+"/"+escapeToken.Replace(keyword))
		}
	}
}

func (r *repairer) chooseDraft() {
	compiler := newCompiler(&limit{})
	compiler.AssertFormat()
	draft, _ := r.root["$schema"].(string)
	if compiles(map[string]any{"$schema": draft}) {
		r.meta, _ = compiler.Compile(draft)
	}
	if r.meta == nil {
		r.remove(place{"", r.root}, "$schema")
		r.meta = compiler.MustCompile(jsonschema.Draft2020.String())
	}
}

func (r *repairer) isValid(keyword string, value any) bool {
	if _, oversized := oversizedNumber(value); oversized {
		return false
	}
	alone := map[string]any{"minimum": 0, "maximum": 0} // Draft 4 takes an exclusive bound only beside these.
	alone[keyword] = value
	return r.meta.Validate(alone) == nil
}

// removeInvalidKeywords judges each keyword without the schemas within it, which have their own turn.
func (r *repairer) removeInvalidKeywords(p place) {
	if p.pointer != "" {
		delete(p.schema, "$schema") // The whole document is judged by the root's draft.
	}
	for _, keyword := range slices.Sorted(maps.Keys(p.schema)) {
		value := p.schema[keyword]
		if members, ok := value.(map[string]any); ok && slices.Contains(namingKeywords, keyword) {
			r.removeInvalidMembers(p, keyword, members)
			continue
		}
		if slices.Contains(schemaKeywords, keyword) {
			value = emptied(value)
		}
		if _, given := p.schema[keyword]; given && !r.isValid(keyword, value) {
			r.remove(p, keyword)
			r.remove(p, dependents[keyword]...)
		}
	}
}

// dependents are the keywords that would refuse more than they should if another were gone.
var dependents = map[string][]string{
	"properties":        {"additionalProperties"},
	"patternProperties": {"additionalProperties"},
	"prefixItems":       {"items"},
}

func (r *repairer) removeInvalidMembers(p place, keyword string, members map[string]any) {
	for name, member := range members {
		if r.isValid(keyword, map[string]any{name: emptied(member)}) {
			continue
		}
		r.removed = append(r.removed, p.pointer+"/"+keyword+"/"+escapeToken.Replace(name))
		members[name] = map[string]any{}
		if !r.isValid(keyword, map[string]any{name: members[name]}) {
			delete(members, name)
			r.remove(p, dependents[keyword]...)
		}
	}
}

// emptied puts an empty schema in the place of a schema, or of each one in a list.
func emptied(value any) any {
	switch v := value.(type) {
	case map[string]any:
		return map[string]any{}
	case []any:
		list := make([]any, len(v))
		for i, item := range v {
			list[i] = emptied(item)
		}
		return list
	}
	return value
}

// removeRepeatedIDs is for generators that write a named schema out in full wherever it is used.
func (r *repairer) removeRepeatedIDs(p place, seen map[string]bool) {
	for _, keyword := range []string{"$id", "id", "$anchor"} {
		if id, ok := p.schema[keyword].(string); ok {
			if seen[keyword+" "+id] {
				delete(p.schema, keyword)
			}
			seen[keyword+" "+id] = true
		}
	}
}

// removeBrokenRefs takes out each reference that does not plainly point to a
// schema in the document, and puts back those that the compiler can follow.
func (r *repairer) removeBrokenRefs() {
	type reference struct{ keyword, target string }
	doubtful := map[reference][]place{}
	var order []reference
	for _, p := range placesIn(r.root) {
		for _, keyword := range []string{"$ref", "$dynamicRef", "$recursiveRef"} {
			target, given := p.schema[keyword].(string)
			if _, found := Resolve(r.root, target).(map[string]any); !given || found {
				continue
			}
			ref := reference{keyword, target}
			if doubtful[ref] == nil {
				order = append(order, ref)
			}
			doubtful[ref] = append(doubtful[ref], p)
			delete(p.schema, keyword)
		}
	}
	for i, ref := range order {
		for _, p := range doubtful[ref] {
			p.schema[ref.keyword] = ref.target
		}
		if i < maxTriedRefs && compiles(r.root) {
			continue
		}
		for _, p := range doubtful[ref] {
			r.remove(p, ref.keyword)
		}
	}
}

// relaxNegations mends the keywords that refuse more when a schema within them refuses less.
func (r *repairer) relaxNegations() {
	places := placesIn(r.root)
	refs := indexRefs(places)
	loosened := r.loosened(refs)
	for _, p := range slices.Backward(places) {
		if loosened[p.pointer] {
			r.remove(p, "unevaluatedProperties", "unevaluatedItems")
		}
		if loosened[p.pointer+"/not"] {
			r.remove(p, "not")
		}
		if loosened[p.pointer+"/if"] {
			r.remove(p, "if", "then", "else")
		}
		if loosened[p.pointer+"/contains"] {
			r.remove(p, "maxContains")
		}
		choices, given := p.schema["oneOf"]
		if !given || !loosened[p.pointer+"/oneOf"] {
			continue
		}
		r.remove(p, "oneOf")
		if _, taken := p.schema["anyOf"]; !taken {
			p.schema["anyOf"] = choices
			refs.move(p.pointer+"/oneOf", p.pointer+"/anyOf")
		}
	}
}

// loosened has a pointer to all that holds, or refers to, something that was removed.
func (r *repairer) loosened(refs refIndex) map[string]bool {
	loosened := map[string]bool{}
	for queue := slices.Clone(r.removed); len(queue) > 0; queue = queue[1:] {
		pointer := queue[0]
		if loosened[pointer] {
			continue
		}
		loosened[pointer] = true
		if pointer != "" {
			queue = append(queue, pointer[:strings.LastIndexByte(pointer, '/')])
		}
		for _, referrer := range refs[pointer] {
			queue = append(queue, referrer.pointer)
		}
	}
	return loosened
}
