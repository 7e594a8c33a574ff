package keyfield

import (
	"encoding/json"
	"slices"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/driver/argschema"
	"github.com/semelhq/semel/internal/driver/expr"
)

// maxSchemas bounds the parts of a schema that are searched for the field, since references may form a loop.
const maxSchemas = 1000

// Hide gives a JSON Schema of arguments that neither lists nor requires the field. One that does neither is given as it was.
func (n Name) Hide(schema json.RawMessage) json.RawMessage {
	if n == "" || schema == nil {
		return schema
	}
	root, err := intent.Decode(schema)
	if err != nil {
		return schema
	}
	var changed bool
	// These parts all describe the arguments themselves, and not a value inside them.
	parts := []any{root}
	for i := 0; i < min(len(parts), maxSchemas); i++ {
		part, _ := parts[i].(map[string]any)
		if n.removeFrom(part) {
			changed = true
		}
		if len(parts) > maxSchemas || part == nil {
			continue
		}
		if ref, ok := part["$ref"].(string); ok {
			parts = append(parts, argschema.Resolve(root, ref))
		}
		parts = append(parts, part["then"], part["else"])
		for _, keyword := range []string{"allOf", "anyOf", "oneOf"} {
			choices, _ := part[keyword].([]any)
			parts = append(parts, choices...)
		}
	}
	if !changed {
		return schema
	}
	return expr.AppendJSON(nil, root)
}

func (n Name) removeFrom(schema map[string]any) (removed bool) {
	properties, _ := schema["properties"].(map[string]any)
	_, isListed := properties[string(n)]
	delete(properties, string(n))

	required, _ := schema["required"].([]any)
	others := slices.DeleteFunc(slices.Clone(required), func(name any) bool { return name == string(n) })
	switch len(others) {
	case len(required):
		return isListed
	case 0: // Draft 4 allows no empty list.
		delete(schema, "required")
	default:
		schema["required"] = others
	}
	return true
}
