package gotool

import (
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/google/jsonschema-go/jsonschema"
)

// resolveSchema derives the schema of a type of arguments, as text for agents and in the form that validates.
func resolveSchema(args reflect.Type) (json.RawMessage, *jsonschema.Resolved, error) {
	special := specialSchemas{
		reflect.TypeFor[json.Number](): {Type: "number"},
		reflect.TypeFor[big.Int]():     {Type: "integer"},
		reflect.TypeFor[time.Time]():   {Type: "string", Format: "date-time"},
	}
	if err := special.gather(args, map[reflect.Type]bool{}); err != nil {
		return nil, nil, err
	}
	schema, err := jsonschema.ForType(args, &jsonschema.ForOptions{TypeSchemas: special})
	if err != nil {
		return nil, nil, err
	}
	if schema.Type != "object" && !slices.Contains(schema.Types, "object") {
		return nil, nil, errors.New("arguments are always a JSON object; use a struct or a map")
	}
	schema.Type, schema.Types = "object", nil
	text, err := json.Marshal(schema)
	if err != nil {
		return nil, nil, err
	}
	resolved, err := schema.Resolve(nil)
	return text, resolved, err
}

// specialSchemas are for the types that encoding/json does not read by their shape.
type specialSchemas map[reflect.Type]*jsonschema.Schema

func (s specialSchemas) gather(t reflect.Type, seen map[reflect.Type]bool) error {
	if seen[t] || s[t] != nil {
		return nil
	}
	seen[t] = true
	switch kind, pointer := t.Kind(), reflect.PointerTo(t); {
	case pointer.Implements(reflect.TypeFor[json.Unmarshaler]()):
		s[t] = &jsonschema.Schema{Types: []string{"object", "array", "string", "number", "boolean", "null"}}
	case pointer.Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
		s[t] = &jsonschema.Schema{Type: "string"}
	case kind == reflect.Slice && t.Elem() == reflect.TypeFor[byte]():
		s[t] = &jsonschema.Schema{Types: []string{"null", "string"}, ContentEncoding: "base64"}
	case kind == reflect.Pointer, kind == reflect.Slice, kind == reflect.Array, kind == reflect.Map:
		return s.gather(t.Elem(), seen)
	case kind == reflect.Struct:
		for field := range t.Fields() {
			if err := s.gatherField(field, seen); err != nil {
				return err
			}
		}
	}
	return nil
}

// gatherField refuses the tags under which the schema and the decoder would disagree.
func (s specialSchemas) gatherField(field reflect.StructField, seen map[reflect.Type]bool) error {
	tag := strings.Split(field.Tag.Get("json"), ",")
	switch {
	case field.Anonymous && tag[0] != "":
		return fmt.Errorf("%s is embedded and has a json tag; make it an ordinary field", field.Name)
	case !field.IsExported() && !field.Anonymous, tag[0] == "-" && len(tag) == 1:
		return nil
	case slices.Contains(tag[1:], "string"):
		return fmt.Errorf("%s has the json option \"string\"; remove it, since a number keeps every digit anyway", field.Name)
	}
	return s.gather(field.Type, seen)
}
