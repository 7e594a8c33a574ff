package mcpdoor

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// assumedRevision is that of a request which names none, as the protocol lays down.
const assumedRevision = "2025-03-26"

// minBinaryData is the least base64 that is worth leaving out of a view. It also bounds the number of searches through one result.
const minBinaryData = 1 << 10

// resultKeys are all the members that the result of an MCP server's tool has.
var resultKeys = []string{"content", "structuredContent", "isError", "_meta", "resultType"}

// A block is content that is passed on byte for byte. What it embeds only makes it the SDK's kind of value.
type block struct {
	*mcp.TextContent
	raw json.RawMessage
}

func (b block) MarshalJSON() ([]byte, error) { return b.raw, nil }

// takeBlocks takes out of the result of another MCP server the content that a host of this revision can read.
// A host refuses a whole answer over one block that it cannot, so any such block stays in the rest.
func takeBlocks(result json.RawMessage, revision string) (blocks []mcp.Content, rest json.RawMessage) {
	members := split(result)
	if slices.ContainsFunc(members, func(m member) bool { return !slices.Contains(resultKeys, m.name) }) {
		return nil, result
	}
	var left []json.RawMessage
	for _, raw := range items(members.get("content")) {
		if isReadable(split(raw), revision) {
			blocks = append(blocks, block{raw: raw})
		} else {
			left = append(left, raw)
		}
	}
	switch {
	case blocks == nil:
		return nil, result
	case left != nil:
		return blocks, members.with("content", encode(left)).join()
	}
	members = members.without("content")
	if len(members) > 0 {
		rest = members.join()
	}
	return blocks, rest
}

// withoutBinaryData puts a note wherever a result has the base64 of one of these blocks, which
// a host would show to a model as text. Servers often repeat it in their own structuredContent.
func withoutBinaryData(result json.RawMessage, blocks []mcp.Content) json.RawMessage {
	for _, content := range blocks {
		holder, name := split(content.(block).raw), "data"
		if holder.text("type") == "resource" {
			holder, name = split(holder.get("resource")), "blob"
		}
		if data := holder.get(name); len(data) >= minBinaryData && hasBase64(holder, name) {
			note := fmt.Sprintf("[%d bytes of base64 left out]", len(holder.text(name)))
			result = bytes.ReplaceAll(result, data, encode(note))
		}
	}
	return result
}

func isReadable(b object, revision string) bool {
	if !hasValidOptions(b) {
		return false
	}
	switch b.text("type") {
	case "text":
		return b.hasText("text")
	case "image":
		return b.hasText("mimeType") && hasBase64(b, "data")
	case "audio":
		return revision >= "2025-03-26" && b.hasText("mimeType") && hasBase64(b, "data")
	case "resource_link":
		return revision >= "2025-06-18" && hasURI(b) && b.hasText("name")
	case "resource":
		resource := split(b.get("resource"))
		return hasURI(resource) && hasValidOptions(resource) && (resource.hasText("text") || hasBase64(resource, "blob"))
	}
	return false
}

func hasBase64(b object, name string) bool {
	_, err := base64.StdEncoding.DecodeString(b.text(name))
	return b.hasText(name) && err == nil
}

func hasURI(b object) bool {
	uri, err := url.Parse(b.text("uri"))
	return err == nil && uri.IsAbs()
}

// hasValidOptions checks the members that a block or a resource may leave out.
func hasValidOptions(b object) bool {
	var options struct {
		Title, Description, MimeType string
		Size                         float64
		Icons                        []mcp.Icon
		Meta                         map[string]json.RawMessage `json:"_meta"`
		Annotations                  struct {
			Audience     []string
			Priority     float64
			LastModified time.Time
		}
	}
	if json.Unmarshal(b.join(), &options) != nil {
		return false
	}
	isNull := func(m member) bool { return string(m.value) == "null" }
	isUnknownRole := func(role string) bool { return role != "user" && role != "assistant" }
	a := options.Annotations
	return !slices.ContainsFunc(b, isNull) && !slices.ContainsFunc(split(b.get("annotations")), isNull) &&
		!slices.ContainsFunc(a.Audience, isUnknownRole) && a.Priority >= 0 && a.Priority <= 1
}
