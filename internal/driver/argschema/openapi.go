package argschema

import (
	"slices"
	"strings"
)

// nullRefusers are the keywords, besides type and enum, that can refuse a null.
var nullRefusers = []string{"$ref", "allOf", "anyOf", "oneOf", "not", "const", "if", "then", "else"}

// translateOpenAPI rewrites OpenAPI 3.0's nullable and its boolean bounds as JSON Schema has them.
func translateOpenAPI(root map[string]any) (changed bool) {
	draft, _ := root["$schema"].(string)
	boundsAreBoolean := strings.Contains(draft, "/draft-04/")
	places := placesIn(root)
	refs := indexRefs(places)
	// Inner schemas come first, so that each is still where its pointer says.
	for _, p := range slices.Backward(places) {
		if !boundsAreBoolean {
			changed = translateBound(p.schema, "exclusiveMinimum", "minimum") || changed
			changed = translateBound(p.schema, "exclusiveMaximum", "maximum") || changed
		}
		if p.schema["nullable"] != true {
			continue
		}
		changed = true
		delete(p.schema, "nullable")
		if p.pointer != "" { // Arguments are never null, and hosts want a plain object at the root.
			admitNull(p, refs)
		}
	}
	return changed
}

func translateBound(schema map[string]any, exclusive, inclusive string) (changed bool) {
	excludes, isBoolean := schema[exclusive].(bool)
	if !isBoolean {
		return false
	}
	delete(schema, exclusive)
	if bound, given := schema[inclusive]; given && excludes {
		schema[exclusive] = bound
		delete(schema, inclusive)
	}
	return true
}

// admitNull goes further than OpenAPI 3.0.3, where nullable only widens type.
// Generators also write it beside an enum, an allOf or a $ref, and mean that null is allowed.
func admitNull(p place, refs refIndex) {
	switch types := p.schema["type"].(type) {
	case string:
		if types != "null" {
			p.schema["type"] = []any{types, "null"}
		}
	case []any:
		if !slices.Contains(types, "null") {
			p.schema["type"] = append(types, "null")
		}
	}
	if values, ok := p.schema["enum"].([]any); ok && !slices.Contains(values, nil) {
		p.schema["enum"] = append(values, nil)
	}
	rest := map[string]any{}
	for _, keyword := range nullRefusers {
		if value, given := p.schema[keyword]; given {
			rest[keyword] = value
			delete(p.schema, keyword)
		}
	}
	if len(rest) == 0 {
		return
	}
	p.schema["anyOf"] = []any{rest, map[string]any{"type": "null"}}
	if target, ok := pointerOf(rest["$ref"]); ok {
		refs[target] = slices.DeleteFunc(refs[target], func(referrer place) bool { return referrer.pointer == p.pointer })
		refs[target] = append(refs[target], place{p.pointer + "/anyOf/0", rest})
	}
	// anyOf goes first, or what has just been moved under it would move again.
	for _, keyword := range []string{"anyOf", "allOf", "oneOf", "not", "if", "then", "else"} {
		if _, moved := rest[keyword]; moved {
			refs.move(p.pointer+"/"+keyword, p.pointer+"/anyOf/0/"+keyword)
		}
	}
}
