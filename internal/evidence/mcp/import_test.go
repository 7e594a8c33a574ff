//go:build mcp

package mcp_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/cli"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/servertest"
	"github.com/semelhq/semel/internal/dev/teststack"
	"github.com/semelhq/semel/internal/server"
)

const importerToken = "token-of-the-importer"

// An imported is an executor whose tools are just what `semel tool import mcp` printed.
type imported struct {
	*servertest.Executor
	yaml string
}

func importServer(t *testing.T, args ...string) imported {
	t.Helper()
	var stdout, stderr strings.Builder
	if code := cli.Run(t.Context(), append([]string{"tool", "import", "mcp"}, args...), strings.NewReader(""), &stdout, &stderr); code != 0 {
		t.Fatalf("exit code %d: %s", code, &stderr)
	}
	cfg := servertest.Config(t, teststack.Shared(t), "agents: {bot: {token: "+importerToken+", tools: ['*']}}\n"+stdout.String())
	must.Equal(t, "warnings", strings.Join(cfg.Warnings, "\n"), "")
	executor := servertest.Host(t, cfg, server.Options{})
	executor.AwaitReady()
	return imported{executor, stdout.String()}
}

// submit gives an intent's view once it is at rest, which must be in this state.
func (s imported) submit(id, tool, args string, want intent.State) (view intent.View) {
	s.T.Helper()
	s.Call(http.MethodPost, "/v1/intents?wait=1m", importerToken, fmt.Sprintf(`{"id": %q, "tool": %q, "args": %s}`, id, tool, args), &view)
	if view.State != want {
		s.T.Fatalf("%s is %q, want %s: %+v", id, view.State, want, view.Error)
	}
	return view
}

func TestImportOfServerEverything(t *testing.T) {
	t.Parallel()
	s := importServer(t, "--", "mcp-server-everything", "stdio")
	must.Contain(t, string(s.submit("echo", "echo", `{"message": "${HOME} {{ key }}"}`, intent.Succeeded).Result), "${HOME} {{ key }}")
	must.Contain(t, string(s.submit("sum", "get-sum", `{"a": 2, "b": 3}`, intent.Succeeded).Result), "is 5")
	must.Contain(t, s.submit("bad-sum", "get-sum", `{"a": "two", "b": 3}`, intent.Failed).Error.Message, "args.a")
}

func TestImportOfServerFilesystem(t *testing.T) {
	t.Parallel()
	folder := must.Get(filepath.EvalSymlinks(t.TempDir()))(t)
	path := filepath.Join(folder, "note.txt")
	s := importServer(t, "--prefix", "files", "--", "mcp-server-filesystem", folder)
	must.Contain(t, s.yaml, "# effect: read  #", "# effect: idempotent  #")

	s.submit("write", "files_write_file", fmt.Sprintf(`{"path": %q, "content": "a."}`, path), intent.Succeeded)
	for range 2 { // Each time that this edit runs, it adds a letter.
		s.submit("edit", "files_edit_file", fmt.Sprintf(`{"path": %q, "edits": [{"oldText": ".", "newText": "b."}]}`, path), intent.Succeeded)
	}
	must.Equal(t, "the file", string(must.Get(os.ReadFile(path))(t)), "ab.")
	must.Contain(t, string(s.submit("read", "files_read_text_file", fmt.Sprintf(`{"path": %q}`, path), intent.Succeeded).Result), `"ab."`)
}

func TestImportOfServerMemory(t *testing.T) {
	path := filepath.Join(t.TempDir(), "memory.jsonl")
	t.Setenv("MEMORY_FILE_PATH", path)
	s := importServer(t, "--env", "MEMORY_FILE_PATH", "--", "mcp-server-memory")

	s.submit("create", "create_entities", `{"entities": [{"name": "Ada", "entityType": "person", "observations": ["likes tea"]}]}`, intent.Succeeded)
	must.Equal(t, "records in the server's file", strings.Count(string(must.Get(os.ReadFile(path))(t)), "likes tea"), 1)
	must.Contain(t, string(s.submit("search", "search_nodes", `{"query": "tea"}`, intent.Succeeded).Result), "Ada")
}
