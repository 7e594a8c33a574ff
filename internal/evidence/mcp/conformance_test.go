//go:build mcp

package mcp_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/servertest"
	"github.com/semelhq/semel/internal/dev/teststack"
	"github.com/semelhq/semel/internal/server"
)

// TestTheDoorConforms runs every scenario of the protocol's own suite. That fails
// if a scenario fails which is not listed as left out, and if one passes which is.
func TestTheDoorConforms(t *testing.T) {
	t.Parallel()
	door := servertest.Start(t, servertest.Config(t, teststack.Shared(t),
		"mcp: {wait: 1m}\nagents: {suite: {token: token-of-the-suite, tools: ['*']}}\ntools:\n"+serveSuiteTools(t)), server.Options{})

	// The suite cannot send a token, so a proxy adds it.
	target := must.Get(url.Parse(door))(t)
	proxy := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(target)
		r.Out.Host = r.In.Host
		r.Out.Header.Set("Authorization", "Bearer token-of-the-suite")
	}})
	t.Cleanup(func() { _ = proxy.Config.Close() })

	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	output, err := exec.CommandContext(ctx, "conformance", "server", "--url", proxy.URL+"/mcp", "--suite", "all", "--expected-failures", "testdata/left-out.yaml").CombinedOutput()
	t.Logf("%s", output)
	must.NoError(t, err)
}

// serveSuiteTools starts a server with the tools that the suite calls, and returns their declarations.
// So the content that the suite judges has passed through both of Semel's sides.
func serveSuiteTools(t *testing.T) string {
	text := &mcp.TextContent{Text: "some words"}
	image := &mcp.ImageContent{MIMEType: "image/png", Data: []byte("a picture")}
	resource := &mcp.EmbeddedResource{Resource: &mcp.ResourceContents{URI: "test://note", MIMEType: "text/plain", Text: "a note"}}
	results := map[string]mcp.CallToolResult{
		"test_simple_text":            {Content: []mcp.Content{text}},
		"test_image_content":          {Content: []mcp.Content{image}},
		"test_audio_content":          {Content: []mcp.Content{&mcp.AudioContent{MIMEType: "audio/wav", Data: []byte("a sound")}}},
		"test_embedded_resource":      {Content: []mcp.Content{resource}},
		"test_multiple_content_types": {Content: []mcp.Content{text, image, resource}},
		"test_error_handling":         {Content: []mcp.Content{text}, IsError: true},
		"json_schema_2020_12_tool":    {},
	}
	const schema = `{"$schema":"https://json-schema.org/draft/2020-12/schema","type":"object","additionalProperties":false,
		"$defs":{"address":{"type":"object"}},"properties":{"address":{"$ref":"#/$defs/address"}}}`

	far := mcp.NewServer(&mcp.Implementation{Name: "far", Version: "1"}, nil)
	web := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return far }, nil))
	t.Cleanup(func() { _ = web.Config.Close() })
	var declarations strings.Builder
	for name, result := range results {
		far.AddTool(&mcp.Tool{Name: name, Description: "A tool of the suite.", InputSchema: json.RawMessage(schema)},
			func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) { return new(result), nil })
		fmt.Fprintf(&declarations, "  %s: {effect: read, mcp: {url: %q, tool: %[1]s}}\n", name, web.URL)
	}
	return declarations.String()
}
