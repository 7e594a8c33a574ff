package toolimport

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/semelhq/semel/internal/driver/argschema"
	"github.com/semelhq/semel/internal/text/plainjson"
)

// maxSchemaMiB bounds the schemas that one import copies, since each tool gets a copy of all that it refers to.
const maxSchemaMiB = 16

var errTooManySchemas = fmt.Errorf("the operations' schemas come to more than %d MiB; import fewer at a time", maxSchemaMiB)

// A schemaSource copies schemas out of a document, as JSON values.
type schemaSource struct {
	document *openapi3.T
	// whole is the document as a JSON value. Few files need it.
	whole  func() (any, error)
	copied int
}

func newSchemaSource(document *openapi3.T) *schemaSource {
	return &schemaSource{document: document, whole: sync.OnceValues(func() (any, error) {
		value, _, err := toJSONValue(document)
		return value, err
	})}
}

func toJSONValue(source any) (value any, size int, err error) {
	text, err := json.Marshal(source)
	if err != nil {
		return nil, 0, err
	}
	err = plainjson.Decode(text, &value)
	return value, len(text), err
}

// copyOf always gives an object, though a schema may also be true or false.
func (s *schemaSource) copyOf(source any) (map[string]any, error) {
	value, size, err := toJSONValue(source)
	s.copied += size
	switch {
	case err != nil:
		return nil, err
	case s.copied > maxSchemaMiB<<20:
		return nil, errTooManySchemas
	case value == false:
		return map[string]any{"not": map[string]any{}}, nil
	}
	if schema, ok := value.(map[string]any); ok {
		return schema, nil
	}
	return map[string]any{}, nil
}

// find is nil if a $ref points to nothing.
func (s *schemaSource) find(ref string) (any, error) {
	if name, ok := strings.CutPrefix(ref, "#/components/schemas/"); ok && s.document.Components != nil {
		if schema := s.document.Components.Schemas[name]; schema != nil {
			return schema, nil
		}
	}
	whole, err := s.whole()
	return argschema.Resolve(whole, ref), err
}

// An input is the schema of one tool's arguments, in the making.
type input struct {
	source     *schemaSource
	names      nameSet
	properties map[string]any
	required   []any
	// rounded has the keywords that were removed because the library may have rounded their numbers.
	rounded map[string]bool
}

func newInput(source *schemaSource) *input {
	// The MCP door has its own repeat_of.
	return &input{source: source, names: nameSet{"repeat_of": true}, properties: map[string]any{}, rounded: map[string]bool{}}
}

// add gives an argument a free name.
func (in *input) add(wanted string, schema any, required bool) (name string) {
	name = in.names.claim(wanted, notInIdentifier)
	in.set(name, schema, required)
	return name
}

func (in *input) set(name string, schema any, required bool) {
	in.names[name] = true
	in.properties[name] = schema
	if required {
		in.required = append(in.required, name)
	}
}

// addParameter lets an optional one be null, which leaves it out of the request.
func (in *input) addParameter(p *openapi3.Parameter) (name string, schema map[string]any, err error) {
	schema, err = in.copySchema(p.Schema)
	if err != nil {
		return "", nil, err
	}
	if p.Description != "" {
		schema["description"] = p.Description
	}
	if !p.Required {
		schema["nullable"] = true
	}
	return in.add(p.Name, schema, p.Required), schema, nil
}

// copySchema spells out a schema's own $ref. Those within it still point into the document.
func (in *input) copySchema(ref *openapi3.SchemaRef) (map[string]any, error) {
	if ref == nil {
		return map[string]any{}, nil
	}
	if ref.Value == nil {
		return nil, fmt.Errorf("the $ref %s leads to no schema", ref.Ref)
	}
	schema, err := in.source.copyOf(ref.Value)
	argschema.Walk(schema, in.trim)
	return schema, err
}

// unusedKeywords check nothing, or would change what a $ref means once the schema has moved.
var unusedKeywords = []string{"example", "examples", "externalDocs", "discriminator", "xml", "$id", "$schema", "$anchor"}

// trim removes what a request has no use for, such as the members that only a response has.
func (in *input) trim(schema map[string]any) {
	maps.DeleteFunc(schema, func(keyword string, _ any) bool {
		return strings.HasPrefix(keyword, "x-") || slices.Contains(unusedKeywords, keyword)
	})
	for _, keyword := range numberKeywords {
		if mayBeRounded(schema[keyword]) {
			delete(schema, keyword)
			in.rounded[keyword] = true
		}
	}
	members, _ := schema["properties"].(map[string]any)
	for name, member := range members {
		if !in.isReadOnly(member) {
			continue
		}
		delete(members, name)
		if required, ok := schema["required"].([]any); ok {
			schema["required"] = slices.DeleteFunc(required, func(other any) bool { return other == name })
		}
	}
}

var numberKeywords = []string{"const", "default", "enum", "exclusiveMaximum", "exclusiveMinimum", "maximum", "minimum", "multipleOf"}

// mayBeRounded is true of a value that holds a number too large for a float64 to keep its last digit.
func mayBeRounded(value any) bool {
	switch v := value.(type) {
	case json.Number:
		rough, _ := v.Float64() // It is infinite if it is out of range.
		return math.Abs(rough) >= 1<<53
	case []any:
		return slices.ContainsFunc(v, mayBeRounded)
	case map[string]any:
		return mayBeRounded(slices.Collect(maps.Values(v)))
	}
	return false
}

func (in *input) isReadOnly(member any) bool {
	schema, _ := member.(map[string]any)
	if ref, ok := schema["$ref"].(string); ok {
		target, _ := in.source.find(ref) // An error is met again when the target is copied.
		if named, ok := target.(*openapi3.SchemaRef); ok && named.Value != nil && named.Value.ReadOnly {
			return true
		}
	}
	return schema["readOnly"] == true
}

// copyDefinitions copies all that the arguments refer to, and makes each $ref point to its copy under $defs.
func (in *input) copyDefinitions(root map[string]any) (definitions map[string]any, err error) {
	definitions = map[string]any{}
	names, taken := map[string]string{}, nameSet{}
	var waiting []string
	redirect := func(schema map[string]any) {
		if ref, ok := schema["$ref"].(string); ok {
			if names[ref] == "" {
				names[ref] = taken.claim(path.Base(ref), notInName)
				waiting = append(waiting, ref)
			}
			schema["$ref"] = "#/$defs/" + names[ref]
		}
	}
	argschema.Walk(root, redirect)
	for ; len(waiting) > 0; waiting = waiting[1:] {
		target, err := in.source.find(waiting[0])
		if err != nil {
			return nil, err
		}
		if target == nil {
			continue // Repair removes the $ref, and reports it.
		}
		schema, err := in.source.copyOf(target)
		if err != nil {
			return nil, err
		}
		argschema.Walk(schema, in.trim)
		argschema.Walk(schema, redirect)
		definitions[names[waiting[0]]] = schema
	}
	return definitions, nil
}

// finish gives the schema, and a pointer to each keyword that had to be removed.
// It refuses unknown arguments, which the request would otherwise drop in silence.
func (in *input) finish(d *draft) (schema mapping, removed []string, err error) {
	root := map[string]any{"properties": in.properties}
	definitions, err := in.copyDefinitions(root)
	if err != nil {
		return nil, nil, err
	}
	root["$defs"] = definitions
	removed = argschema.Repair(root)

	schema = mapping{{key: "type", value: "object"}, {key: "additionalProperties", value: false}}
	if len(in.required) > 0 {
		schema = append(schema, entry{key: "required", value: in.required})
	}
	for _, keyword := range []string{"properties", "$defs"} {
		members, _ := root[keyword].(map[string]any)
		for _, name := range slices.Sorted(maps.Keys(members)) {
			members[name] = d.share(name, members[name])
		}
		if len(members) > 0 {
			schema = append(schema, entry{key: keyword, value: members})
		}
	}
	return schema, removed, nil
}
