package config

import (
	"slices"

	"github.com/semelhq/semel/internal/text/suggest"
)

// checkingKeywords are the keywords of JSON Schema whose misspelling would let bad arguments through.
var checkingKeywords = []string{
	"type", "enum", "const", "required", "properties", "additionalProperties", "patternProperties", "items", "prefixItems",
	"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minLength", "maxLength", "pattern",
	"minItems", "maxItems", "uniqueItems", "minProperties", "maxProperties", "allOf", "anyOf", "oneOf",
}

// warnOfKeywords points out near misses, which JSON Schema ignores in silence.
func warnOfKeywords(schema value) {
	if !schema.is(mapKind) {
		return
	}
	for _, member := range schema.members() {
		switch member.name {
		case "properties", "patternProperties", "$defs", "definitions":
			for _, property := range member.members() {
				warnOfKeywords(property.value)
			}
		case "items", "prefixItems", "additionalProperties", "allOf", "anyOf", "oneOf", "not", "if", "then", "else":
			for _, item := range member.items() {
				warnOfKeywords(item)
			}
		default:
			if meant := suggest.Closest(member.name, checkingKeywords); meant != "" && !slices.Contains(checkingKeywords, member.name) && member.name != "additionalItems" {
				member.warn("is no keyword of JSON Schema, and checks nothing; did you mean %q?", meant)
			}
		}
	}
}
