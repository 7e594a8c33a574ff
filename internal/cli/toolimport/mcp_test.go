package toolimport_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/internal/cli/toolimport"
	"github.com/semelhq/semel/internal/dev/must"
)

func TestToolsOfAServerOverHTTP(t *testing.T) {
	const token = "a-secret-token"
	far := mcp.NewServer(&mcp.Implementation{Name: "far", Version: "1"}, &mcp.ServerOptions{PageSize: 2})
	for _, listed := range []*mcp.Tool{
		{Name: "notes.read", Description: strings.Join(hostileTexts, "") + token, Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true}},
		{Name: "notes_read", Description: token, Annotations: &mcp.ToolAnnotations{IdempotentHint: true}},
		{Name: "semel_status"},
	} {
		listed.InputSchema = json.RawMessage(`{"type": "object"}`)
		far.AddTool(listed, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			t.Error("the import called a tool")
			return &mcp.CallToolResult{}, nil
		})
	}
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return far }, nil)
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+token {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		handler.ServeHTTP(w, r)
	}))
	defer web.Close()
	server := toolimport.MCPServer{URL: web.URL}

	_, err := toolimport.FromMCP(t.Context(), server, toolimport.Options{})
	must.Contain(t, fmt.Sprint(err), "401")

	t.Setenv("FAR_TOKEN", token)
	result := must.Get(toolimport.FromMCP(t.Context(), server, toolimport.Options{Headers: []toolimport.Header{{Name: "Authorization", Value: "Bearer ${FAR_TOKEN}"}}}))(t)
	must.DeepEqual(t, result.Tools, []string{"notes_read", "notes_read_2", "semel_status_2"})
	must.Contain(t, result.YAML, "tool: notes.read", "# effect: read  #", "# effect: idempotent  #")
	must.Equal(t, "copies of the URL", strings.Count(result.YAML, web.URL), 1)
	must.Equal(t, "copies of the secret", strings.Count(result.YAML, token), 0)
	for name, declared := range load(t, result.YAML) {
		must.Equal(t, name, declared.Contract.Effect, classifier.Write)
	}
}
