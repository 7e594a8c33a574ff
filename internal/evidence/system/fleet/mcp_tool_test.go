package fleet_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/dev/faulty"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/teststack"
)

// asMCPServer is a provider's URL. With it set, the test binary is an MCP server in front of that provider.
const asMCPServer = "SEMEL_TEST_MCP_SERVER"

func mcpServer(provider string) *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "far", Version: "1"}, nil)
	pay := &mcp.Tool{Name: "pay", Description: "Pays.", InputSchema: json.RawMessage(`{"type":"object","required":["order"]}`)}
	server.AddTool(pay, func(_ context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		response, err := http.Post(provider, "application/json", bytes.NewReader(request.Params.Arguments))
		if err != nil {
			return nil, err
		}
		return &mcp.CallToolResult{}, response.Body.Close()
	})
	return server
}

func TestAnExecutorKilledInAnMCPCall(t *testing.T) {
	t.Parallel()
	for _, way := range []string{"url", "command"} {
		t.Run(way, func(t *testing.T) {
			f := newFleet(t, teststack.Shared)
			self, err := os.Executable()
			must.NoError(t, err)
			where := fmt.Sprintf("command: [%q], env: {%s: PAY}", self, asMCPServer)
			if way == "url" {
				server := mcpServer(f.Provider.URL())
				web := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
				t.Cleanup(func() { _ = web.Config.Close() })
				where = fmt.Sprintf("url: %q", web.URL)
			}
			tools := fmt.Sprintf(`down: {mcp: {tool: pay, url: "http://127.0.0.1:%d"}, retry: {attempts: 1, initial: 10ms, max: 10ms}}, pay: {mcp: {tool: pay, %s}, timeout: 4s, `+
				`lookup: {http: {url: "%s/records?order={{ args.order }}"}, found: "response.text.contains('rec_')"}}`, teststack.FreePort(t), where, f.Provider.URL())
			first := f.start(tools)
			teststack.Eventually(t, "the server's description", func() bool {
				var listed json.RawMessage
				first.Call(http.MethodGet, "/v1/tools", agentToken, "", &listed)
				return strings.Contains(string(listed), `"description":"Pays.","input":{"type":"object","required":["order"]}`)
			})
			first.submit("b", "down")
			first.until("b", intent.Dead)

			f.Provider.Script("a", faulty.HangAfter)
			first.submit("a", "pay")
			must.NoError(t, f.Provider.AwaitEffects(t.Context(), "a", 1))
			first.Kill()
			second := f.start(tools)
			second.until("a", intent.Succeeded)
			f.WantCounts("a", 1, 1)
		})
	}
}
