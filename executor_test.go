package semel_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/semelhq/semel"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/config"
	"github.com/semelhq/semel/internal/dev/teststack"
	"github.com/semelhq/semel/internal/server"
	"github.com/semelhq/semel/tool"
)

func echoTool[Args any](name string) *tool.Tool {
	return semel.Func[Args, Args]{Name: name, Call: func(_ context.Context, _ intent.Call, args Args) (Args, error) { return args, nil }}.Tool()
}

func TestNewExecutorTellsEveryProblem(t *testing.T) {
	t.Parallel()
	hasty, lonely := echoTool[struct{}]("hasty"), echoTool[struct{}]("lonely")
	hasty.Contract.Timeout, lonely.Policy.Undo = 0, &tool.Undo{Tool: "absent"}
	_, err := semel.NewExecutor(semel.Config{Namespace: "A-b", Slots: -1, Agents: map[string][]string{"a.b": nil}, Tools: []*tool.Tool{
		nil, hasty, lonely, echoTool[struct{}]("twice"), echoTool[struct{}]("twice"), echoTool[struct{}](""),
		echoTool[int]("scalar"), echoTool[struct{ C chan int }]("channel"), echoTool[struct {
			N int `json:"n,string"`
		}]("quoted"),
		semel.Func[struct{}, int]{Name: "idle"}.Tool(),
	}})
	for _, want := range []string{"Pool is nil", "Conn is nil", "Namespace cannot be", "Slots is -1", `"a.b" cannot name`, "Tools[0] is nil",
		`"hasty": its timeout`, `undo is the tool "absent"`, `"twice": two tools`, `"": a name must have`, "always a JSON object", "chan int", `option "string"`, `"idle": it has no Call`} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q is not in: %v", want, err)
		}
	}
}

func TestTheDoorInTheProcess(t *testing.T) {
	s := newExecutorSite(t)
	e, stop := s.run(semel.Config{Tools: []*tool.Tool{echoTool[bumpArgs]("a"), echoTool[bumpArgs]("b")}, Agents: map[string][]string{"bot": {"a"}}})
	wantView(t, s.do(e, "1", "a", `{"by":1}`), intent.Succeeded, 1, `{"by":1}`)
	wantView(t, s.do(e, "2", "b", `{"by":1}`), intent.Failed, 0, "not_permitted")
	_, err := e.Do(s.ctx, "bot", intent.Intent{ID: "1", Tool: "a", Args: []byte(`{"by":2}`)})
	if _, conflict := errors.AsType[*intent.Conflict](err); !conflict {
		t.Errorf("got %v, want a conflict", err)
	}
	if _, err := e.Do(s.ctx, "a.b", intent.Intent{ID: "3", Tool: "a"}); err == nil {
		t.Error("a bad agent's name was taken")
	}
	stop()
	if _, err := e.Do(s.ctx, "bot", intent.Intent{ID: "3", Tool: "a"}); err == nil || !strings.Contains(err.Error(), "has stopped") {
		t.Errorf("got %v from an executor that has stopped", err)
	}
	if err := e.Run(s.ctx); err == nil {
		t.Error("it ran twice")
	}
}

// The pool has one connection, and the tool's transaction must not take it from the ledger.
func TestASlowTransactionHoldsUpNothingAndIsDrained(t *testing.T) {
	s := newExecutorSite(t)
	settings := s.pool.Config()
	settings.MaxConns = 1
	pool, err := pgxpool.NewWithConfig(s.ctx, settings)
	s.must(err)
	t.Cleanup(pool.Close)
	slow := semel.TxFunc[struct{}, int]{Name: "slow", Pool: pool, Call: func(ctx context.Context, tx pgx.Tx, _ intent.Call, _ struct{}) (n int, err error) {
		err = tx.QueryRow(ctx, s.fill("SELECT {ns}.bump(1, 0)")).Scan(&n)
		return n, err
	}}.Tool()
	atGate := s.holdGate()
	e, err := semel.NewExecutor(semel.Config{Pool: pool, Conn: s.JetStream(t).Conn(), Namespace: s.Namespace, Tools: []*tool.Tool{slow, echoTool[bumpArgs]("quick")}})
	s.must(err)
	running, tellToStop := context.WithCancel(s.ctx)
	defer tellToStop()
	wait := s.background(func(context.Context) error { return e.Run(running) })
	_, err = s.client().Publish(s.ctx, intent.Intent{ID: "slow", Tool: "slow"})
	s.must(err)
	atGate(func() {
		wantView(t, s.do(e, "quick", "quick", `{"by":1}`), intent.Succeeded, 1, "")
		tellToStop()
	})
	wait()
	if s.settled(1); s.number("SELECT count(*) FROM {ns}.intents WHERE state = 'succeeded'") != 2 {
		t.Error("Run returned before the outcome was recorded")
	}
}

func TestOperatorsReachCasesThroughAServerWithNoTools(t *testing.T) {
	s := newExecutorSite(t)
	guarded := echoTool[bumpArgs]("t")
	guarded.Policy.Owner, guarded.Policy.Approval = tool.Owner{Role: "finance"}, &tool.Approval{}
	e, _ := s.run(semel.Config{Tools: []*tool.Tool{guarded}})
	held := s.do(e, "a", "t", `{"by":7}`)
	if wantView(t, held, intent.Held, 0, "finance"); t.Failed() {
		return
	}

	const token = "lead-0123456789abcdef"
	cfg, err := config.Parse("semel.yaml", fmt.Appendf(nil, "database: %q\nnats: %q\nnamespace: %s\noperators: {lead: {token: %s, roles: [finance]}}", s.DatabaseURL, s.NATSURL, s.Namespace, token))
	s.must(err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	s.must(err)
	ready := make(chan struct{})
	s.background(func(ctx context.Context) error {
		return server.Run(ctx, cfg, server.Options{Listener: listener, Ready: func() { close(ready) }})
	})
	select {
	case <-ready:
	case <-s.ctx.Done():
	}
	request, err := http.NewRequestWithContext(s.ctx, http.MethodPost, fmt.Sprintf("http://%s/v1/cases/%s/decision", listener.Addr(), held.Case.ID), strings.NewReader(`{"decision":"approve","note":"checked"}`))
	s.must(err)
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(request)
	s.must(err)
	if s.must(response.Body.Close()); response.StatusCode != http.StatusOK {
		t.Fatalf("the decision got %s", response.Status)
	}
	wantView(t, s.do(e, "a", "t", `{"by":7}`), intent.Succeeded, 1, `{"by":7}`)
}

func TestTheREADMEsProgramRunsOutsideTheCheckout(t *testing.T) {
	t.Parallel()
	read := func(name string) string {
		text, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		return strings.ReplaceAll(string(text), "\r\n", "\n")
	}
	program := regexp.MustCompile("(?s)\n## In Go\n.*?```go\n(.*?)```").FindStringSubmatch(read("README.md"))
	checkout, err := os.Getwd()
	if program == nil || err != nil {
		t.Fatalf("no program: %v", err)
	}
	// The same requirements as the root's keep to what is in the module cache.
	const root = "github.com/semelhq/semel"
	module := strings.Replace(read("go.mod"), root, "example.com/app", 1) + fmt.Sprintf("require %s v0.0.0\nreplace %[1]s => %q\n", root, checkout)
	folder, stack := t.TempDir(), teststack.Own(t)
	for name, text := range map[string]string{"main.go": program[1], "go.mod": module, "go.sum": read("go.sum")} {
		if err := os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	run := func(name string, args ...string) string {
		cmd := exec.CommandContext(t.Context(), name, args...)
		cmd.Dir, cmd.Env = folder, append(os.Environ(), "GOPROXY=off", "GOWORK=off", "DATABASE_URL="+stack.DatabaseURL, "NATS_URL="+stack.NATSURL)
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%s %s: %v\n%s", name, args, err, out)
		}
		return string(out)
	}
	run("go", "build", "-o", "app.exe", ".")
	const answer = `succeeded "refunded 1500 for 1042"` + "\n"
	if first, second := run(filepath.Join(folder, "app.exe")), run(filepath.Join(folder, "app.exe")); first != "refunding 1042\n"+answer || second != answer {
		t.Errorf("the first run said %q, and the second %q", first, second)
	}
	linked := run("go", "list", "-deps", ".")
	if heavy := regexp.MustCompile(`.*(nats-server|cobra|cel-go|cel\.dev|internal/door/console).*`).FindAllString(linked, 3); heavy != nil || !strings.Contains(linked, root+"\n") {
		t.Errorf("it links %q, among:\n%s", heavy, linked)
	}
}
