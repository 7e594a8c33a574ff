package config

import (
	"encoding/json"
	"slices"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/driver/argschema"
	"github.com/semelhq/semel/internal/driver/expr"
	"github.com/semelhq/semel/internal/driver/keyfield"
	"github.com/semelhq/semel/internal/text/suggest"
)

func readInput(v value, keyField keyfield.Name) (json.RawMessage, func(*intent.Args) error) {
	if !v.given() {
		return nil, nil
	}
	if !v.is(mapKind) {
		v.fail("must be a JSON Schema, such as {type: object, required: [order]}")
		return nil, nil
	}
	before := len(v.problems)
	constant, _, _ := v.json(nil).Eval(nil) // it has no holes
	if len(v.problems) > before {
		return nil, nil
	}
	schema, err := argschema.Compile(keyField.Hide(expr.AppendJSON(nil, constant)))
	if err != nil {
		v.fail("%v", err)
		return nil, nil
	}
	if !schema.AdmitsObjects() {
		v.fail("arguments are always an object, so no intent could pass; write type: object")
	}
	warnOfKeywords(v)
	return schema.JSON, func(args *intent.Args) error { return schema.Validate(keyField.Drop(args).Value()) }
}

// compileInput checks arguments against a schema that an MCP server has given.
func compileInput(raw json.RawMessage) (func(*intent.Args) error, error) {
	schema, err := argschema.CompileForeign(raw)
	if err != nil {
		return nil, err
	}
	return func(args *intent.Args) error { return schema.Validate(args.Value()) }, nil
}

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
