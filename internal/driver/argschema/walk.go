package argschema

import (
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

var (
	// schemaKeywords hold a schema, or a list of them.
	schemaKeywords = []string{
		"additionalItems", "additionalProperties", "allOf", "anyOf", "contains", "contentSchema", "else", "if", "items",
		"not", "oneOf", "prefixItems", "propertyNames", "then", "unevaluatedItems", "unevaluatedProperties",
	}
	// namingKeywords hold a schema under each of some names.
	namingKeywords = []string{"$defs", "definitions", "dependencies", "dependentSchemas", "patternProperties", "properties"}

	escapeToken   = strings.NewReplacer("~", "~0", "/", "~1")
	unescapeToken = strings.NewReplacer("~1", "/", "~0", "~")
)

// Walk visits a schema and then those within it, which visit may change or remove. It follows no $ref.
func Walk(schema map[string]any, visit func(map[string]any)) {
	walk("", schema, func(p place) { visit(p.schema) })
}

// A place is a schema, and the JSON pointer to it.
type place struct {
	pointer string
	schema  map[string]any
}

func walk(pointer string, value any, visit func(place)) {
	schema, ok := value.(map[string]any)
	if !ok {
		return
	}
	visit(place{pointer, schema})
	for _, keyword := range schemaKeywords {
		switch inner := schema[keyword].(type) {
		case map[string]any:
			walk(pointer+"/"+keyword, inner, visit)
		case []any:
			for i, item := range inner {
				walk(pointer+"/"+keyword+"/"+strconv.Itoa(i), item, visit)
			}
		}
	}
	for _, keyword := range namingKeywords {
		members, _ := schema[keyword].(map[string]any)
		for _, name := range slices.Sorted(maps.Keys(members)) {
			walk(pointer+"/"+keyword+"/"+escapeToken.Replace(name), members[name], visit)
		}
	}
}

// placesIn lists a document's schemas, with those that only a $ref shows to be schemas.
func placesIn(root map[string]any) (places []place) {
	seen := map[string]bool{}
	add := func(p place) {
		if !seen[p.pointer] {
			seen[p.pointer] = true
			places = append(places, p)
		}
	}
	walk("", root, add)
	for i := 0; i < len(places); i++ {
		if target, ok := pointerOf(places[i].schema["$ref"]); ok && !seen[target] {
			walk(target, valueAt(root, target), add)
		}
	}
	return places
}

// pointerOf reads a $ref that is a JSON pointer into its own document.
func pointerOf(ref any) (pointer string, ok bool) {
	text, _ := ref.(string)
	if text != "#" && !strings.HasPrefix(text, "#/") {
		return "", false
	}
	pointer, err := url.PathUnescape(text[1:])
	return pointer, err == nil
}

// Resolve gives what a $ref such as "#/$defs/a" points to in a document, or nil.
func Resolve(document any, ref string) any {
	pointer, ok := pointerOf(ref)
	if !ok {
		return nil
	}
	return valueAt(document, pointer)
}

func valueAt(value any, pointer string) any {
	for _, token := range strings.Split(pointer, "/")[1:] {
		switch v := value.(type) {
		case map[string]any:
			value = v[unescapeToken.Replace(token)]
		case []any:
			i, err := strconv.Atoi(token)
			if err != nil || i < 0 || i >= len(v) {
				return nil
			}
			value = v[i]
		default:
			return nil
		}
	}
	return value
}

func isWithin(pointer, outer string) bool {
	rest, ok := strings.CutPrefix(pointer, outer)
	return ok && (rest == "" || rest[0] == '/')
}

// A refIndex has the schemas of a document that point into it, by their targets.
type refIndex map[string][]place

func indexRefs(places []place) refIndex {
	index := refIndex{}
	for _, p := range places {
		if target, ok := pointerOf(p.schema["$ref"]); ok {
			index[target] = append(index[target], p)
		}
	}
	return index
}

// move makes each $ref to a keyword, or to something within it, follow it to its new place.
func (index refIndex) move(from, to string) {
	moved := refIndex{}
	for target, referrers := range index {
		if isWithin(target, from) {
			delete(index, target)
			moved[to+target[len(from):]] = referrers
		}
	}
	for target, referrers := range moved {
		index[target] = referrers
		for _, p := range referrers {
			p.schema["$ref"] = "#" + (&url.URL{Fragment: target}).EscapedFragment()
		}
	}
}
