package mcpdoor

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/semelhq/semel/internal/dev/must"
)

func TestASchemaIsListedAsHostsAcceptIt(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ given, want string }{
		"none": {``, `{"type":"object","properties":{REPEAT}}`},
		"a reference": {
			`{"$ref":"#/$defs/a~1b","$defs":{"a/b":{"$ref":"#/$defs/c"},"c":{"properties":{"n":{"maximum":99999999999999999999}},"required":["n"],"additionalProperties":false}}}`,
			`{"$defs":{"a/b":{"$ref":"#/$defs/c"},"c":{"properties":{"n":{"maximum":99999999999999999999}},"required":["n"],"additionalProperties":false}},` +
				`"properties":{"n":{"maximum":99999999999999999999},REPEAT},"required":["n"],"additionalProperties":false,"type":"object"}`},
		"a reference by name": {
			`{"$ref":"Order","$defs":{"a":{"$id":"Order","required":["n"]}}}`,
			`{"$defs":{"a":{"$id":"Order","required":["n"]}},"required":["n"],"type":"object","properties":{REPEAT}}`},
		"an endless reference": {
			`{"$ref":"#/$defs/a","$defs":{"a":{"allOf":[{"$ref":"#/$defs/a"},{"$ref":"#/$defs/a"}]}}}`,
			`{"$defs":{"a":{"allOf":[{"$ref":"#/$defs/a"},{"$ref":"#/$defs/a"}]}},"type":"object","properties":{REPEAT}}`},
		"allOf": {
			`{"allOf":[{"properties":{"a":{"type":"string"}},"required":["a"]},{"properties":{"a":{"minLength":1},"b":true},"required":["b"]}],"not":{"required":["c"]}}`,
			`{"properties":{"a":{"allOf":[{"type":"string"},{"minLength":1}]},"b":{},REPEAT},"required":["a","b"],"type":"object"}`},
		"oneOf": {
			`{"oneOf":[{"properties":{"by":{"const":"id"},"id":{}},"required":["by","id"],"additionalProperties":false},{"properties":{"by":{"const":"all"}},"required":["by"]},{"type":"null"}]}`,
			`{"properties":{"by":{"anyOf":[{"const":"id"},{"const":"all"}]},"id":{},REPEAT},"required":["by"],` +
				`"description":"Give one of these sets of arguments: (by = \"id\", id) or (by = \"all\").","type":"object"}`},
		"a reference into a branch": {
			`{"anyOf":[{"properties":{"a":{"type":"string"}}},{"properties":{"b":{"$ref":"#/anyOf/0/properties/a"}}}]}`,
			`{"properties":{"a":{"type":"string"},"b":{"$ref":"#/$defs/semel_root/anyOf/0/properties/a"},REPEAT},` +
				`"$defs":{"semel_root":{"anyOf":[{"properties":{"a":{"type":"string"}}},{"properties":{"b":{"$ref":"#/$defs/semel_root/anyOf/0/properties/a"}}}]}},"type":"object"}`},
		"nulls and headers, but not what only looks like them": {
			`{"required":null,"properties":{"required":{"items":{"required":null},"default":null},"x-mcp-header":{"x-mcp-header":"A","default":{"required":null}}}}`,
			`{"properties":{"required":{"items":{},"default":null},"x-mcp-header":{"default":{"required":null}},REPEAT},"type":"object"}`},
	} {
		got := inputSchema(json.RawMessage(c.given))
		if want := strings.Replace(c.want, "REPEAT", `"repeat_of":`+repeatOfSchema, 1); string(got) != want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, want)
		}
		compiler := jsonschema.NewCompiler()
		must.NoError(t, compiler.AddResource("https://semel.example/listed", must.Get(jsonschema.UnmarshalJSON(bytes.NewReader(got)))(t)))
		if _, err := compiler.Compile("https://semel.example/listed"); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}
