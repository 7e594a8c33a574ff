package mcptool_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/config"
	"github.com/semelhq/semel/tool"
)

// asServer names a folder. With it set, the test binary is an MCP server that keeps its books there.
const asServer = "SEMEL_TEST_MCP_SERVER"

func TestMain(m *testing.M) {
	if folder := os.Getenv(asServer); folder != "" {
		fmt.Println("a stray line, as servers print")
		_ = farSide(folder, func() { os.Exit(1) }).Run(context.Background(), &mcp.StdioTransport{})
		return
	}
	_ = os.Setenv("SEMEL_TEST_SECRET", "hunter2-hunter2")
	m.Run()
}

// farSide is the SDK's server. Its tool `make` writes a line in the books, and then does as the argument `then` says.
func farSide(folder string, die func()) *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "far", Version: "1"}, &mcp.ServerOptions{
		SetCacheable: func(_ context.Context, _ mcp.Request, c *mcp.Cacheable) { c.TTLMs = 3_600_000 },
	})
	var frozen atomic.Bool
	books := filepath.Join(folder, "books")
	server.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
			if frozen.Load() {
				time.Sleep(time.Hour)
			}
			return next(ctx, method, request)
		}
	})
	var declare func(required string)
	handle := func(ctx context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		var args struct{ Then string }
		_ = json.Unmarshal(request.Params.Arguments, &args)
		frozen.Store(args.Then == "freeze")
		file, err := os.OpenFile(books, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
		if err != nil {
			return nil, err
		}
		_, _ = fmt.Fprintf(file, "%s\n", request.Params.Arguments)
		_ = file.Close()
		switch args.Then {
		case "die":
			die()
		case "dawdle": // it never answers, or its answer would race the caller's giving up
			<-ctx.Done()
			_ = os.WriteFile(filepath.Join(folder, "canceled"), nil, 0o600)
			time.Sleep(time.Hour)
		case "freeze":
			time.Sleep(time.Hour)
		case "fail and change":
			declare("title")
		case "fail and vanish":
			server.RemoveTools("make")
		case "invalid":
			return nil, &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: "the result broke its schema"}
		case "ask":
			return &mcp.CallToolResult{InputRequests: mcp.InputRequestMap{}, RequestState: "again"}, nil
		}
		return &mcp.CallToolResult{IsError: strings.HasPrefix(args.Then, "fail"), StructuredContent: map[string]any{
			"args": request.Params.Arguments, "pid": os.Getpid(), "given": os.Getenv("GIVEN"), "inherited": os.Getenv("SEMEL_TEST_SECRET") != "",
		}}, nil
	}
	declare = func(required string) {
		server.AddTool(&mcp.Tool{Name: "make", Description: "Makes one.", Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true}, InputSchema: json.RawMessage(
			`{"type":"object","required":["` + required + `"],"properties":{"then":{"type":"string","x-mcp-header":"Then"}}}`)}, handle)
	}
	declare("then")
	server.AddTool(&mcp.Tool{Name: "count", InputSchema: json.RawMessage(`{"type":"object"}`)}, func(_ context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		var args struct{ Key string }
		_ = json.Unmarshal(request.Params.Arguments, &args)
		text, err := os.ReadFile(books)
		return &mcp.CallToolResult{IsError: err != nil, StructuredContent: map[string]int{"n": strings.Count(string(text), args.Key)}}, nil
	})
	return server
}

// A rig is a tool as the configuration makes it, and its far side.
type rig struct {
	*testing.T
	folder string
	// where is the keys that say where the server is.
	where  string
	config *config.Config
	tool   *tool.Tool
}

// everyWay runs a test against a child process, and servers over HTTP of the newest revision and of an older one.
func everyWay(t *testing.T, test func(*rig)) {
	t.Parallel()
	for _, way := range []string{"child", "stateless", "sessions"} {
		t.Run(way, func(t *testing.T) { test(newRig(t, way)) })
	}
}

func newRig(t *testing.T, way string) *rig {
	t.Parallel()
	r := &rig{T: t, folder: t.TempDir()}
	if way == "child" {
		self, err := os.Executable()
		if err != nil {
			t.Fatal(err)
		}
		r.where = fmt.Sprintf(`command: [%q], env: {%s: %q, GIVEN: "${SEMEL_TEST_SECRET}"}`, self, asServer, r.folder)
		return r
	}
	var web *httptest.Server
	server := farSide(r.folder, func() { web.CloseClientConnections() })
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server },
		&mcp.StreamableHTTPOptions{Stateless: way == "stateless", PropagateRequestCancellation: true})
	web = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if request.Header.Get("Authorization") != "Bearer hunter2-hunter2" || request.URL.Path != "/mcp" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		handler.ServeHTTP(w, request)
	}))
	t.Cleanup(func() { _ = web.Config.Close() })
	r.where = fmt.Sprintf(`url: "%s/mcp", headers: {Authorization: "Bearer ${SEMEL_TEST_SECRET}"}`, web.URL)
	return r
}

func parse(declaration string) (*config.Config, error) {
	return config.Parse("test.yaml", []byte("database: postgres://127.0.0.1/unused\nnats: nats://127.0.0.1\ntools: {t: {"+declaration+"}}"))
}

// declare takes more keys of the mcp section, and then of the tool.
func (r *rig) declare(inside, outside string) {
	r.Helper()
	var err error
	if r.config, err = parse("mcp: {tool: make, " + r.where + ", " + inside + "}, " + outside); err != nil {
		r.Fatal(err)
	}
	r.tool = r.config.Tools["t"]
	r.Cleanup(r.config.Close)
}

func callWith(args string) intent.Call {
	return intent.Call{ID: "id", Key: "the-key", Args: intent.NewArgs(json.RawMessage(args))}
}

func (r *rig) write(path, text string) {
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		r.Fatal(err)
	}
}

func (r *rig) prepare(args string) tool.Request {
	request, err := r.tool.Driver.Prepare(callWith(args))
	if err != nil {
		r.Fatal(err)
	}
	return request
}

func (r *rig) send(ctx context.Context, args string) tool.Reply {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	return r.prepare(args).Send(ctx)
}

func (r *rig) effects() int {
	text, _ := os.ReadFile(filepath.Join(r.folder, "books"))
	return strings.Count(string(text), "\n")
}

// expect makes an attempt, and holds the far side's books to the number of effects that it adds.
func (r *rig) expect(args string, verdict classifier.Verdict, effects int, responseDetail ...string) tool.Reply {
	r.Helper()
	before := r.effects()
	reply := r.send(r.Context(), args)
	if made := r.effects() - before; reply.Verdict != verdict || made != effects || reply.NotSent != (effects == 0) {
		r.Fatalf("%s: want %s and %d effects; got %d and %+v", args, verdict, effects, made, reply)
	}
	for _, word := range responseDetail {
		if text := string(reply.Result) + reply.Detail; !strings.Contains(text, word) {
			r.Errorf("%s lacks %s", text, word)
		}
	}
	return reply
}
