package mcpdoor

import (
	"context"
	"encoding/json"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/semelhq/semel/internal/core/access"
)

const repeatOfSchema = `{"type":"string","description":"Leave this out, unless an equal call has been made and a second effect is really meant. Then give the id of that call."}`

func (d *Door) list(ctx context.Context, agent access.Actor) (mcp.Result, error) {
	views, err := d.config.Service.Tools(ctx, agent)
	if err != nil {
		return nil, &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: d.cause(ctx, err) + "; ask for the tools again"}
	}
	list := &mcp.ListToolsResult{Cacheable: mcp.Cacheable{CacheScope: "private"}}
	for _, view := range views {
		if view.Name == statusTool || view.Name == historyTool {
			continue
		}
		t := &mcp.Tool{Name: view.Name, Description: view.Description, InputSchema: inputSchema(view.Input)}
		if view.Effect != "write" {
			t.Annotations = &mcp.ToolAnnotations{ReadOnlyHint: view.Effect == "read", IdempotentHint: true}
		}
		list.Tools = append(list.Tools, t)
	}
	list.Tools = append(list.Tools, ownTools...)
	return list, nil
}

// inputSchema adds repeat_of, and the type that the protocol requires.
func inputSchema(input json.RawMessage) json.RawMessage {
	schema := split(input).with("type", encode("object"))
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
