package library_test

import (
	"context"
	"errors"
	"fmt"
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
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/servertest"
	"github.com/semelhq/semel/internal/dev/teststack"
	"github.com/semelhq/semel/internal/server"
	"github.com/semelhq/semel/tool"
)

func echoTool[Args any](name string) *tool.Tool {
	return semel.Func[Args, Args]{Name: name, Call: func(_ context.Context, _ intent.Call, args Args) (Args, error) { return args, nil }}.Tool()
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
	settings := s.DB.Config()
	settings.MaxConns = 1
	pool, err := pgxpool.NewWithConfig(s.ctx, settings)
	must.NoError(s.T, err)
	t.Cleanup(pool.Close)
	slow := semel.TxFunc[struct{}, int]{Name: "slow", Pool: pool, Call: func(ctx context.Context, tx pgx.Tx, _ intent.Call, _ struct{}) (n int, err error) {
		err = tx.QueryRow(ctx, s.Expand("SELECT {schema}.bump(1, 0)")).Scan(&n)
		return n, err
	}}.Tool()
	atGate := s.holdGate()
	e, err := semel.NewExecutor(semel.Config{Pool: pool, Conn: s.JetStream(t).Conn(), Namespace: s.Namespace, Tools: []*tool.Tool{slow, echoTool[bumpArgs]("quick")}})
	must.NoError(s.T, err)
	running, tellToStop := context.WithCancel(s.ctx)
	defer tellToStop()
	wait := s.Background(func(context.Context) error { return e.Run(running) })
	_, err = s.client().Publish(s.ctx, intent.Intent{ID: "slow", Tool: "slow"})
	must.NoError(s.T, err)
	atGate(func() {
		wantView(t, s.do(e, "quick", "quick", `{"by":1}`), intent.Succeeded, 1, "")
		tellToStop()
	})
	wait()
	s.settled(1)
	if s.Number("SELECT count(*) FROM {schema}.intents WHERE state = 'succeeded'") != 2 {
		t.Error("Run returned before the outcome was recorded")
	}
}

func TestOperatorsReachCasesThroughAServerWithNoTools(t *testing.T) {
	s := newExecutorSite(t)
	guarded := echoTool[bumpArgs]("t")
	guarded.Policy.Owner, guarded.Policy.Approval = tool.Owner{Role: "finance"}, &tool.Approval{}
	e, _ := s.run(semel.Config{Tools: []*tool.Tool{guarded}})
	held := s.do(e, "a", "t", `{"by":7}`)
	wantView(t, held, intent.Held, 0, "finance")
	if t.Failed() {
		return
	}

	const token = "lead-0123456789abcdef"
	cfg := servertest.Config(t, s.Stack, "operators: {lead: {token: "+token+", roles: [finance]}}")
	url := servertest.Start(t, cfg, server.Options{}) + "/v1/cases/" + held.Case.ID + "/decision"
	response := must.Get(servertest.Send(s.ctx, http.MethodPost, url, token, `{"decision":"approve","note":"checked"}`))(t)
	if response.Status != http.StatusOK {
		t.Fatalf("the decision got %d %s", response.Status, response.Body)
	}
	wantView(t, s.do(e, "a", "t", `{"by":7}`), intent.Succeeded, 1, `{"by":7}`)
}

func TestTheManualsProgramRunsOutsideTheCheckout(t *testing.T) {
	t.Parallel()
	checkout := must.Get(filepath.Abs("../../../.."))(t)
	read := func(name string) string {
		text, err := os.ReadFile(filepath.Join(checkout, name))
		if err != nil {
			t.Fatal(err)
		}
		return strings.ReplaceAll(string(text), "\r\n", "\n")
	}
	program := regexp.MustCompile("(?s)\n## A whole program\n.*?```go\n(.*?)```").FindStringSubmatch(read("docs/go.md"))
	if program == nil {
		t.Fatal("docs/go.md has no program")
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

func TestTheEncodingOfAProgramsPoolDoesNotReachTheLedger(t *testing.T) {
	s := newExecutorSite(t)
	settings := s.DB.Config()
	settings.ConnConfig.RuntimeParams["client_encoding"] = "LATIN1"
	pool := must.Get(pgxpool.NewWithConfig(s.ctx, settings))(t)
	t.Cleanup(pool.Close)
	e, stop := s.run(semel.Config{Pool: pool, Tools: []*tool.Tool{echoTool[bumpArgs]("a")}})
	defer stop()
	wantView(t, s.do(e, "müller", "a", `{"by":1}`), intent.Succeeded, 1, "")
	must.Equal(t, "ids that are spelled right", s.Count("dedupe WHERE id = $1", "müller"), 1)
}
