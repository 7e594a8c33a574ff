package mcpdoor

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
)

const repeatOfSchema = `{"type":"string","description":"Leave this out, unless an equal call has been made and a second effect is really meant. Then give the id of that call."}`

// inputSchema makes of a tool's schema one that hosts accept, and adds repeat_of. It may
// admit more than the tool's own does, by which the arguments are checked all the same.
func inputSchema(input json.RawMessage) json.RawMessage {
	schema := flatten(split(eachSchema(input, dropUnusable))).with("type", encode("object"))
	properties := split(schema.get("properties"))
	// The protocol takes only an object as the schema of a property.
	for i, property := range properties {
		switch string(property.value) {
		case "true":
			properties[i].value = json.RawMessage(`{}`)
		case "false":
			properties[i].value = json.RawMessage(`{"not":{}}`)
		}
	}
	return schema.with("properties", properties.with(repeatOf, json.RawMessage(repeatOfSchema)).join()).join()
}

// dropUnusable removes the keywords that make a host refuse a tool, or ask for what the door does not do.
func dropUnusable(schema object) object {
	return slices.DeleteFunc(schema, func(m member) bool {
		switch m.name {
		case "x-mcp-header": // It asks for an argument to be repeated in a header, which a server must then check.
			return true
		case "required":
			return !bytes.HasPrefix(m.value, []byte("["))
		case "const", "default", "example":
			return false
		}
		return string(m.value) == "null" && !strings.HasPrefix(m.name, "x-")
	})
}

// eachSchema edits a schema and all those within it. It leaves alone what only looks like one, such as a default.
func eachSchema(raw json.RawMessage, edit func(object) object) json.RawMessage {
	if list := items(raw); list != nil {
		for i, item := range list {
			list[i] = eachSchema(item, edit)
		}
		return encode(list)
	}
	schema := split(raw)
	if schema == nil {
		return raw
	}
	for i, m := range schema {
		switch m.name {
		case "properties", "patternProperties", "dependentSchemas", "dependencies", "$defs", "definitions":
			named := split(m.value)
			for j := range named {
				named[j].value = eachSchema(named[j].value, edit)
			}
			if named != nil {
				schema[i].value = named.join()
			}
		case "items", "prefixItems", "additionalItems", "unevaluatedItems", "contains", "additionalProperties", "unevaluatedProperties",
			"propertyNames", "allOf", "anyOf", "oneOf", "not", "if", "then", "else":
			schema[i].value = eachSchema(m.value, edit)
		}
	}
	return edit(schema).join()
}
