package mcpdoor_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/semelhq/semel/intent"
)

// switchServer starts an MCP server whose tool `set` turns a switch on or off. It returns Semel's tools for that, and the switch's settings so far.
func switchServer(t *testing.T) (tools string, settings *atomic.Value) {
	settings = &atomic.Value{}
	settings.Store("")
	server := mcp.NewServer(&mcp.Implementation{Name: "far", Version: "1"}, nil)
	set := &mcp.Tool{Name: "set", InputSchema: json.RawMessage(`{"type":"object"}`), Annotations: &mcp.ToolAnnotations{IdempotentHint: true}}
	server.AddTool(set, func(_ context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		var args struct{ To string }
		_ = json.Unmarshal(request.Params.Arguments, &args)
		if args.To != "on" && args.To != "off" {
			return &mcp.CallToolResult{IsError: true, Content: []mcp.Content{&mcp.TextContent{Text: "there is no setting " + args.To}}}, nil
		}
		settings.Store(strings.TrimSpace(settings.Load().(string) + " " + args.To))
		return &mcp.CallToolResult{}, nil
	})
	web := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
	t.Cleanup(func() { _ = web.Config.Close() })
	return fmt.Sprintf("{pay: {mcp: {url: %q, tool: set}, breaker: {after: 2, probe: 5m}}}", web.URL), settings
}

func TestAModelLearnsThatItsFirstCallWasOverwritten(t *testing.T) {
	s := newSite(t)
	tools, settings := switchServer(t)
	m := s.model(s.start(tools, patient), "bot", newest)
	first := m.is(m.call("pay", `{"to":"off"}`), intent.Succeeded, intent.UseResult)
	m.is(m.call("pay", `{"to":"off"}`), intent.Duplicate, intent.UseResult)
	m.is(m.call("pay", `{"to":"on"}`), intent.Succeeded, intent.UseResult)
	again := m.is(m.call("pay", `{"to":"off"}`), intent.Duplicate, intent.Stop)
	if !strings.Contains(again.text, fmt.Sprintf("repeat_of set to %q", first.ID)) {
		t.Errorf("the model is not told how to go on: %s", again.text)
	}
	m.is(m.call("pay", fmt.Sprintf(`{"to":"off","repeat_of":%q}`, first.ID)), intent.Succeeded, intent.UseResult)
	if got := settings.Load(); got != "off on off" {
		t.Errorf("the switch was set to %s", got)
	}
}

func TestOneModelsTyposStopNoOther(t *testing.T) {
	s := newSite(t)
	tools, _ := switchServer(t)
	url := s.start(tools, patient)
	m := s.model(url, "bot", newest)
	for _, typo := range []string{"of", "no", "onn"} {
		got := m.is(m.call("pay", fmt.Sprintf(`{"to":%q}`, typo)), intent.Unknown, intent.Wait)
		if !strings.HasSuffix(got.ProviderMessage, "there is no setting "+typo) {
			t.Errorf("the server's words are missing from %s", got.text)
		}
	}
	m.is(s.model(url, "peer", newest).call("pay", `{"to":"on"}`), intent.Succeeded, intent.UseResult)
}
