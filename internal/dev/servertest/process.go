package servertest

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/rs/zerolog"

	"github.com/semelhq/semel/internal/config"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/teststack"
	"github.com/semelhq/semel/internal/server"
)

// ordersVariable makes a test binary a child, and holds what the child is to do.
const ordersVariable = "SEMEL_TEST_EXECUTOR"

// A Process is something that a test has started, and that ends with the test at the latest.
type Process struct {
	// Cmd is nil for an executor that runs in the test's own process.
	Cmd *exec.Cmd
	// Ended is closed once it has ended.
	Ended chan struct{}

	log *os.File
	end func()
}

func newProcess(t testing.TB) *Process {
	t.Helper()
	p := &Process{Ended: make(chan struct{}), log: must.Get(os.Create(filepath.Join(t.TempDir(), "log")))(t)}
	t.Cleanup(func() {
		_ = p.log.Close() // Logged reads the file by its name
		logged := p.Logged()
		if logged != "" && t.Failed() || strings.Contains(logged, "DATA RACE") {
			t.Errorf("the executor's log:\n%s", logged)
		}
	})
	return p
}

// Logged returns the log so far.
func (p *Process) Logged() string {
	text, _ := os.ReadFile(p.log.Name()) // it lasts as long as the test
	return string(text)
}

// Kill ends it, and waits until it has ended. One in the test's own process can only be stopped gracefully.
func (p *Process) Kill() {
	p.end()
	<-p.Ended
}

// Main is the body of a TestMain whose tests start children. In a child, it
// runs child with the orders that [StartChild] was given.
func Main(m *testing.M, child func(orders string) error) {
	orders := os.Getenv(ordersVariable)
	if orders == "" {
		teststack.Main(m)
		return
	}
	go func() { // the test holds the pipe, so this process never outlives it
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(1)
	}()
	if err := child(orders); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// StartChild runs the test binary again, as a process that a test can kill or freeze. See [Main].
func StartChild(t testing.TB, orders string) *Process {
	t.Helper()
	p := newProcess(t)
	p.Cmd = exec.Command(os.Args[0])
	p.Cmd.Env = append(os.Environ(), ordersVariable+"="+orders)
	p.Cmd.Stderr = p.log
	must.Get(p.Cmd.StdinPipe())(t)
	must.NoError(t, p.Cmd.Start())
	p.end = func() { _ = p.Cmd.Process.Kill() } // it may have ended already
	go func() {
		_ = p.Cmd.Wait() // ProcessState has the outcome
		close(p.Ended)
	}()
	t.Cleanup(p.Kill)
	return p
}

// Spawn starts an executor in a child, and does not wait for it. It adds the key
// listen to the configuration. The package's TestMain must give [Serve] to [Main].
func Spawn(t testing.TB, configuration string) *Executor {
	t.Helper()
	listen := fmt.Sprintf("127.0.0.1:%d", teststack.FreePort(t))
	path := filepath.Join(t.TempDir(), "semel.yaml")
	must.NoError(t, os.WriteFile(path, []byte("listen: "+listen+"\n"+configuration), 0o600))
	return &Executor{T: t, URL: "http://" + listen, Process: StartChild(t, path)}
}

// Serve is the child's side of [Spawn]. It runs an executor until SIGTERM.
func Serve(path string) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	cfg, err := config.Load(path)
	if err != nil {
		return err
	}
	return server.Run(ctx, cfg, server.Options{Log: zerolog.New(os.Stderr).With().Timestamp().Logger()})
}
