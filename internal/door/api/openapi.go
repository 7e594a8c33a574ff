package api

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/wire"
)

type object = map[string]any

// A document is OpenAPI 3.1.
type document struct {
	OpenAPI    string            `json:"openapi"`
	Info       object            `json:"info"`
	Security   []object          `json:"security"`
	Paths      map[string]object `json:"paths"`
	Components object            `json:"components"`
}

var audienceWords = map[audience]string{
	callers: "For agents, on what is their own, and for operators.", agents: "For agents.", operators: "For operators.", public: "Needs no token.",
	workers: "For workers, and for agents that guard their own calls.",
}

func describe(routes []route) (*document, error) {
	s := newSchemas()
	d := &document{
		OpenAPI: "3.1.0", Security: []object{{"token": []string{}}}, Paths: map[string]object{},
		Info:       object{"title": "Semel", "version": "1", "description": "Agents submit intents, and each takes effect at most once."},
		Components: object{"schemas": s.named, "securitySchemes": object{"token": object{"type": "http", "scheme": "bearer"}}},
	}
	for _, r := range routes {
		if d.Paths[r.path] == nil {
			d.Paths[r.path] = object{}
		}
		d.Paths[r.path][strings.ToLower(r.method)] = s.operation(r)
	}
	return d, s.err
}

func (s *schemas) operation(r route) object {
	content := func(mediaType string, t reflect.Type) object { return object{mediaType: object{"schema": s.of(t)}} }
	answer := content("application/json", r.answer)
	responses := object{
		"200":     object{"description": "The answer.", "content": answer},
		"default": object{"description": "An error. A 503 is safe to send again.", "content": content(problemType, reflect.TypeFor[wire.Problem]())},
	}
	if r.accepts {
		responses["202"] = object{"description": "Recorded, and not yet at rest.", "content": answer}
	}
	params := []object{}
	if _, rest, ok := strings.Cut(r.path, "{"); ok {
		name, _, _ := strings.Cut(rest, "}")
		params = append(params, object{"name": name, "in": "path", "required": true, "description": "Percent-encoded.", "schema": object{"type": "string"}})
	}
	for _, p := range r.params {
		params = append(params, object{"name": p.name, "in": "query", "description": p.about, "schema": &p.schema})
	}
	op := object{"operationId": r.name, "summary": r.summary, "description": audienceWords[r.audience], "parameters": params, "responses": responses}
	if r.body != nil {
		op["requestBody"] = object{"required": !r.bodyOptional, "description": fmt.Sprintf("At most %d KiB.", r.maxBody>>10), "content": content("application/json", r.body)}
	}
	if r.audience == public {
		op["security"] = []object{}
	}
	return op
}

// schemas derives schemas from Go types, and gives each struct a name.
type schemas struct {
	// known is what stands for a type wherever it is used.
	known map[reflect.Type]*jsonschema.Schema
	named map[string]*jsonschema.Schema
	err   error
}

func newSchemas() *schemas {
	var states []any
	for _, state := range intent.States() {
		states = append(states, string(state))
	}
	return &schemas{named: map[string]*jsonschema.Schema{}, known: map[reflect.Type]*jsonschema.Schema{
		reflect.TypeFor[json.RawMessage](): {Description: "Any JSON, with every digit kept."},
		reflect.TypeFor[[]byte]():          {Type: "string", ContentEncoding: "base64"},
		reflect.TypeFor[time.Time]():       {Type: "string", Format: "date-time"},
		reflect.TypeFor[intent.State]():    {Type: "string", Enum: states},
		reflect.TypeFor[intent.Rate]():     {Types: []string{"number", "string"}, Description: "Calls a second, or as in 50/s, 600/m or 100/h."},
	}}
}

func (s *schemas) of(t reflect.Type) *jsonschema.Schema {
	switch known := s.known[t]; {
	case known != nil:
		return known
	case t.Kind() == reflect.Pointer:
		return s.of(t.Elem())
	case t.Kind() == reflect.Slice:
		return &jsonschema.Schema{Type: "array", Items: s.of(t.Elem())}
	}
	schema, err := jsonschema.ForType(t, nil)
	if err != nil {
		s.err = err
		return nil
	}
	if t.Kind() != reflect.Struct {
		return schema
	}
	// The library spells out each field in place and allows null. Semel refers to types by name, and leaves out what is absent.
	for _, f := range reflect.VisibleFields(t) {
		if name, _, _ := strings.Cut(f.Tag.Get("json"), ","); schema.Properties[name] != nil {
			schema.Properties[name] = s.of(f.Type)
		}
	}
	name := schemaName(t)
	s.named[name], s.known[t] = schema, &jsonschema.Schema{Ref: "#/components/schemas/" + name}
	return s.known[t]
}

// schemaName is the type's own, or ViewPage for Page[View].
func schemaName(t reflect.Type) string {
	name, argument, generic := strings.Cut(strings.TrimSuffix(t.Name(), "]"), "[")
	if generic {
		name = argument[strings.LastIndex(argument, ".")+1:] + name
	}
	return strings.ToUpper(name[:1]) + name[1:]
}
