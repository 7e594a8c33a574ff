package examples_test

import (
	"encoding/json"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/semelhq/semel/internal/dev/faulty"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/teststack"
)

type headers map[string]string

func (h headers) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	for name, value := range h {
		r.Header.Set(name, value)
	}
	return http.DefaultTransport.RoundTrip(r)
}

// The SDK's client stands in for each host, so this shows only that a file's path and headers reach the door.
func TestTheHostsFilesReachTheDoor(t *testing.T) {
	t.Parallel()
	for _, host := range []struct{ file, section, variable string }{
		{"claude-code.json", "mcpServers", "${SEMEL_TOKEN}"},
		{"cursor.json", "mcpServers", "${env:SEMEL_TOKEN}"},
		{"vscode.json", "servers", "${env:SEMEL_TOKEN}"},
	} {
		t.Run(host.file, func(t *testing.T) {
			t.Parallel()
			s := newSite(t).start(t)
			s.Provider.Script("1", faulty.LoseReply)
			text, err := os.ReadFile("mcp/" + host.file)
			must.NoError(t, err)
			var file map[string]map[string]struct {
				URL     string
				Headers headers
			}
			filled := strings.NewReplacer("http://127.0.0.1:8470", s.url, host.variable, token).Replace(string(text))
			must.NoError(t, json.Unmarshal([]byte(filled), &file))
			entry := file[host.section]["semel"]
			if !strings.HasPrefix(entry.URL, s.url+"/") {
				t.Fatalf("the URL %q is not under the executor's default address", entry.URL)
			}

			transport := &mcp.StreamableClientTransport{Endpoint: entry.URL, HTTPClient: &http.Client{Transport: entry.Headers}}
			session, err := mcp.NewClient(&mcp.Implementation{Name: "host"}, nil).Connect(t.Context(), transport, nil)
			must.NoError(t, err)
			defer func() { _ = session.Close() }()
			for range 2 {
				result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "refund", Arguments: map[string]any{"order": "1", "amount": 1500}})
				must.NoError(t, err)
				if result.IsError {
					t.Fatalf("the call failed: %+v", result.StructuredContent)
				}
			}
			teststack.Eventually(t, "the second attempt", func() bool { return len(s.Provider.Requests("1")) > 1 })
			s.WantCounts("1", 2, 1)
		})
	}
}
