package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/dev/devstack"
	"github.com/semelhq/semel/internal/dev/faulty"
	"github.com/semelhq/semel/internal/dev/teststack"
)

// TestMain lets the test binary stand in for semel, so that signals and folders are real.
func TestMain(m *testing.M) {
	if os.Getenv("SEMEL_TEST_AS_COMMAND") != "" {
		main()
	}
	teststack.Main(m)
}

type output struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

// A shell runs commands in one folder, with none of the caller's settings for Semel.
type shell struct {
	*testing.T
	dir string
	env []string
}

type process struct {
	t              *testing.T
	cmd            *exec.Cmd
	stdout, stderr output
	ended          chan struct{}
}

func (sh shell) start(stdin string, args ...string) *process {
	sh.Helper()
	self, err := os.Executable()
	if err != nil {
		sh.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	p := &process{t: sh.T, cmd: exec.CommandContext(ctx, self, args...), ended: make(chan struct{})}
	p.cmd.Env = append(slices.DeleteFunc(os.Environ(), func(setting string) bool {
		name, _, _ := strings.Cut(setting, "=")
		return slices.Contains([]string{"SEMEL_URL", "SEMEL_TOKEN", "DATABASE_URL", "NATS_URL"}, name)
	}), append(sh.env, "SEMEL_TEST_AS_COMMAND=1", "GORACE=atexit_sleep_ms=0")...)
	p.cmd.Dir, p.cmd.Stdin, p.cmd.Stdout, p.cmd.Stderr = sh.dir, strings.NewReader(stdin), &p.stdout, &p.stderr
	if err := p.cmd.Start(); err != nil {
		sh.Fatal(err)
	}
	go func() { _ = p.cmd.Wait(); close(p.ended) }()
	sh.Cleanup(func() { cancel(); <-p.ended })
	return p
}

// exits waits for the end, and checks the code and that the output has each of these.
func (p *process) exits(code int, want ...string) string {
	p.t.Helper()
	<-p.ended
	all := p.stdout.String() + p.stderr.String()
	if got := p.cmd.ProcessState.ExitCode(); got != code {
		p.t.Fatalf("semel %v exited %d, want %d:\n%.3000s", p.cmd.Args[1:], got, code, all)
	}
	for _, text := range want {
		if !strings.Contains(all, text) {
			p.t.Fatalf("semel %v did not say %q:\n%.3000s", p.cmd.Args[1:], text, all)
		}
	}
	return p.stdout.String()
}

func (p *process) says(text string) *process {
	p.t.Helper()
	teststack.Eventually(p.t, text, func() bool {
		select {
		case <-p.ended:
			p.t.Fatalf("semel %v ended early:\n%s", p.cmd.Args[1:], p.stderr.String())
		default:
		}
		return strings.Contains(p.stderr.String(), text)
	})
	return p
}

func (p *process) signal(signal os.Signal) *process {
	if err := p.cmd.Process.Signal(signal); err != nil && !errors.Is(err, os.ErrProcessDone) {
		p.t.Error(err)
	}
	return p
}

func (sh shell) run(line string) *process { sh.Helper(); return sh.start("", strings.Fields(line)...) }

func (sh shell) write(name, text string) {
	sh.Helper()
	if err := os.WriteFile(filepath.Join(sh.dir, name), []byte(text), 0o600); err != nil {
		sh.Fatal(err)
	}
}

func (sh shell) read(name string) string {
	sh.Helper()
	data, err := os.ReadFile(filepath.Join(sh.dir, name))
	if err != nil {
		sh.Fatal(err)
	}
	return string(data)
}

// served writes a configuration with these tools, and returns its agent's and its operator's shells.
func served(t *testing.T, tools string) (agent, operator shell) {
	stack, address := teststack.Shared(t), fmt.Sprintf("127.0.0.1:%d", teststack.FreePort(t))
	agent = shell{t, t.TempDir(), []string{"SEMEL_URL=http://" + address, "SEMEL_TOKEN=token-of-the-agent"}}
	agent.write("semel.yaml", fmt.Sprintf(`
database: %q
nats: %q
namespace: %s
listen: %s
agents: {bot: {token: token-of-the-agent, tools: ["*"]}}
operators: {sam: {token: token-of-the-operator, roles: [finance, admin]}}
tools:%s`, stack.DatabaseURL, stack.NATSURL, stack.Namespace, address, tools))
	return agent, shell{t, agent.dir, []string{"SEMEL_URL=http://" + address, "SEMEL_TOKEN=token-of-the-operator"}}
}

func TestServeFinishesItsCallsUnlessSignalledTwice(t *testing.T) {
	teststack.SkipIfShort(t)
	t.Parallel()
	provider, gate := teststack.Provider(t, faulty.Options{}), make(chan struct{})
	provider.Script("slow", faulty.HangUntil(gate))
	provider.Script("stuck", faulty.HangAfter)
	agent, operator := served(t, fmt.Sprintf("\n  pay: {timeout: 10m, http: {url: %q}}", provider.URL()))
	operator.run("migrate").exits(0, "up to date")
	operator.run("migrate --json").exits(0, `"ran":[]`)
	call := func(order string) {
		agent.start(fmt.Sprintf(`{"id": %q, "tool": "pay", "args": {"order": %[1]q}}`, order), "submit").exits(5)
		teststack.Eventually(t, "the call", func() bool { return provider.Effects(order) == 1 })
	}

	serve := operator.run("serve").says(`"ready"`)
	call("slow")
	serve.signal(syscall.SIGTERM)
	close(gate)
	serve.exits(0)
	for line := range strings.Lines(serve.stderr.String()) {
		if !json.Valid([]byte(line)) {
			t.Errorf("a line of the log is not JSON: %s", line)
		}
	}

	serve = operator.run("serve").says(`"ready"`)
	operator.run("intent show slow --wait 1m").exits(0, "succeeded")
	call("stuck")
	teststack.Eventually(t, "a second signal to end it", func() bool {
		select {
		case <-serve.signal(syscall.SIGTERM).ended:
			return true
		default:
			return false
		}
	})
	serve.exits(-1)
}

func TestDevNeedsNoFlagsAndKeepsItsData(t *testing.T) {
	teststack.SkipIfShort(t)
	t.Parallel()
	sh := shell{T: t, dir: t.TempDir()}
	t.Cleanup(func() {
		teststack.Eventually(t, "PostgreSQL's data to go", func() bool {
			return devstack.RemovePostgres(context.Background(), filepath.Join(sh.dir, ".semel")) == nil
		})
	})
	sh.run("dev").exits(1, "semel init")
	sh.run("init").exits(0)
	sh.run("check").exits(0, "At most one effect")
	edited := strings.NewReplacer("127.0.0.1:8470", fmt.Sprintf("127.0.0.1:%d", teststack.FreePort(t)),
		"# database:", "database:", "# nats:", "nats:").Replace(sh.read("semel.yaml"))
	sh.write("semel.yaml", edited)
	if sh.run("init").exits(1, "already exists"); sh.read("semel.yaml") != edited {
		t.Fatal("init overwrote the file")
	}
	sh.run("serve").exits(1, "DATABASE_URL")

	dev := sh.run("dev").says("semel submit")
	sh.run("dev").exits(1, "already running")
	below := shell{T: t, dir: filepath.Join(sh.dir, "a", "b")}
	if err := os.MkdirAll(below.dir, 0o700); err != nil {
		t.Fatal(err)
	}
	const hello = `{"id": "hello-1", "tool": "ping"}`
	below.start(hello, "submit", "--wait", "1m").exits(0, "succeeded")
	below.start(`{"id": "big", "tool": "refund", "args": {"charge": "ch_1", "amount": 25000}}`, "submit").exits(5, "held")
	if info, err := os.Stat(filepath.Join(sh.dir, ".semel", "dev.json")); err != nil || info.Mode().Perm() != 0o600 || sh.read(".semel/.gitignore") != "*\n" {
		t.Errorf("the tokens are exposed: %v, %v", info, err)
	}
	checkWelcome(sh, dev.stderr.String())
	elsewhere := teststack.Provider(t, faulty.Options{})
	below.run("intent list --url "+elsewhere.URL()).exits(1, "no token for that URL")
	port := sh.read(".semel/nats.port")
	dev.signal(os.Interrupt).exits(0)
	below.run("intent list").exits(1, "start `semel dev`")

	dev = sh.run("dev").says("semel submit")
	if again := sh.read(".semel/nats.port"); again != port {
		t.Errorf("NATS moved from port %s to %s", port, again)
	}
	var view intent.View
	if err := json.Unmarshal([]byte(below.start(hello, "submit", "--json").exits(0)), &view); err != nil || !view.SeenBefore || view.Attempts != 1 {
		t.Errorf("after a restart the answer is %+v, %v", view, err)
	}
	below.start(below.run("case list --ids").exits(0), "case", "deny", "--note", "a trial").exits(0, "deny by dev")
	below.run("dead import --stream SEMEL_DEAD").exits(0, "empty")
	dev.signal(os.Kill).exits(-1)
	below.run("intent list").exits(1, "dev.json", "start `semel dev`")
}

// checkWelcome uses what a running `semel dev` offers: the console's link, and the database. The intent "big" must be held.
func checkWelcome(sh shell, welcome string) {
	var file map[string]string
	if err := json.Unmarshal([]byte(sh.read(".semel/dev.json")), &file); err != nil {
		sh.Fatal(err)
	}
	password := strings.TrimSpace(sh.read(".semel/postgres.password"))
	for _, secret := range []string{file["agent_token"], file["operator_token"], password} {
		if strings.Contains(welcome, secret) {
			sh.Errorf("the secret %q is in the welcome:\n%s", secret, welcome)
		}
	}

	link := regexp.MustCompile(`Console +(\S+)`).FindStringSubmatch(welcome)
	if link == nil || !strings.Contains(welcome, `"database" in`) || !strings.Contains(file["database"], password) {
		sh.Fatalf("the console or the database is not offered:\n%s", welcome)
	}
	jar, _ := cookiejar.New(nil) // it has no error to give
	request, err := http.NewRequestWithContext(sh.Context(), http.MethodGet, link[1], nil)
	if err != nil {
		sh.Fatal(err)
	}
	response, err := (&http.Client{Jar: jar}).Do(request)
	if err != nil {
		sh.Fatal(err)
	}
	page, err := io.ReadAll(response.Body)
	if err = errors.Join(err, response.Body.Close()); err != nil || !bytes.Contains(page, []byte("<h1>Inbox</h1>")) || !bytes.Contains(page, []byte("refund")) {
		sh.Errorf("the link leads to %s, %v:\n%.3000s", response.Request.URL, err, page)
	}

	pool := (&teststack.Stack{DatabaseURL: file["database"]}).Pool(sh.T)
	defer pool.Close()
	var state string
	if err := pool.QueryRow(sh.Context(), "SELECT state FROM semel.intents WHERE id = 'big'").Scan(&state); err != nil || state != "held" {
		sh.Errorf("in that database the intent is %q, %v", state, err)
	}
}
