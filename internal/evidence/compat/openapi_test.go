package compat

import (
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/door/api"
)

type object = map[string]any

func TestTheHTTPAPIOnlyGrows(t *testing.T) {
	t.Parallel()
	answer := httptest.NewRecorder()
	api.New(api.Config{}).ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/openapi.json", nil))
	hold(t, "http.txt", describeHTTP(t, answer.Body.String()))
}

type content map[string]struct{ Schema any }

type operation struct {
	OperationID string
	Security    *[]any
	Parameters  []struct {
		Name, In string
		Required bool
		Schema   any
	}
	RequestBody struct {
		Required bool
		Content  content
	}
	Responses map[string]struct{ Content content }
}

// A flattener tells each named schema once for each way that it travels, since
// a required field is a demand in a request, and an offer in a response.
type flattener struct {
	surface
	schemas object
}

func describeHTTP(t *testing.T, text string) surface {
	t.Helper()
	var document struct {
		Paths      map[string]map[string]operation
		Components struct{ Schemas object }
	}
	must.NoError(t, json.Unmarshal([]byte(text), &document))
	f := &flattener{schemas: document.Components.Schemas}
	for route, operations := range document.Paths {
		for method, op := range operations {
			f.operation(strings.ToUpper(method)+" "+route, op)
		}
	}
	return f.surface
}

func (f *flattener) operation(name string, op operation) {
	f.add("%s", name)
	f.add("%s is named %s", name, op.OperationID)
	if op.Security == nil || len(*op.Security) > 0 {
		f.add("%s%sa token", name, needs)
	}
	for _, p := range op.Parameters {
		if f.schema("request", name+" "+p.In+" "+p.Name, p.Schema); p.Required {
			f.add("%s%s%s %s", name, needs, p.In, p.Name)
		}
	}
	if op.RequestBody.Required {
		f.add("%s%sa body", name, needs)
	}
	for kind, body := range op.RequestBody.Content {
		f.schema("request", name+" takes "+kind, body.Schema)
	}
	for status, response := range op.Responses {
		for kind, body := range response.Content {
			f.schema("response", name+" gives "+status+" "+kind, body.Schema)
		}
	}
}

func (f *flattener) schema(way, place string, value any) {
	schema, _ := value.(object) // true stands for any value, as {} does
	if ref, ok := schema["$ref"].(string); ok {
		name := path.Base(ref)
		f.add("%s: %s", place, name)
		if owner := way + " " + name; !slices.Contains(f.surface, owner) {
			f.add("%s", owner)
			f.schema(way, owner, f.schemas[name])
		}
		return
	}
	rest := object{}
	for key, value := range schema {
		list, _ := value.([]any)
		switch inner, _ := value.(object); key {
		case "description":
		case "properties":
			for _, name := range slices.Sorted(maps.Keys(inner)) {
				f.schema(way, place+"."+name, inner[name])
			}
		case "items":
			f.schema(way, place+"[]", value)
		case "enum":
			for _, choice := range list {
				rest[key] = true
				f.add("%s may be %v", place, choice)
			}
		case "required":
			for _, name := range list {
				f.add("%s%s%v", place, map[string]string{"request": needs, "response": " always has "}[way], name)
			}
		default:
			rest[key] = value
		}
	}
	text, _ := json.Marshal(rest) // it came from JSON
	f.add("%s: %s", place, text)
}

func TestBreaksOfAnHTTPAPIAreFound(t *testing.T) {
	t.Parallel()
	const document = `{"paths": {"/a": {"post": {"operationId": "a", "security": [], "parameters": [{"name": "wait", "in": "query", "schema": {"type": "string"}}],
		"requestBody": {"required": false, "content": {"json": {"schema": {"$ref": "#/In"}}}}, "responses": {"200": {"content": {"json": {"schema": {"$ref": "#/Out"}}}}}}}},
		"components": {"schemas": {
			"In": {"required": ["id"], "properties": {"id": {"description": "old"}, "run": {"type": "string"}}},
			"Out": {"required": ["state"], "properties": {"state": {"enum": ["held", "dead"]}, "all": {"items": {"type": "integer"}}}}}}}`
	judge(t, document, func(text string) surface { return describeHTTP(t, text) }, []edit{
		{`"/a": {`, `"/b": {"get": {"parameters": [{"name": "id", "required": true}]}}, "/a": {`, false},
		{`"run":`, `"more": true, "run":`, false},
		{`["id"]`, `[]`, false},
		{`["state"]`, `["state", "all"]`, false},
		{`"dead"`, `"dead", "ready"`, false},
		{`"old"`, `"new"`, false},
		{`"/a"`, `"/b"`, true},
		{`"post"`, `"put"`, true},
		{`"security": [],`, ``, true},
		{`"wait"`, `"hold"`, true},
		{`"in": "query"`, `"in": "query", "required": true`, true},
		{`"required": false`, `"required": true`, true},
		{`"200"`, `"201"`, true},
		{`["id"]`, `["id", "run"]`, true},
		{`"run": {`, `"run": {"maxLength": 5, `, true},
		{`"run": {`, `"run": {"enum": ["a"], `, true},
		{`["state"]`, `[]`, true},
		{`"held", `, ``, true},
		{`"integer"`, `"string"`, true},
	})
}
