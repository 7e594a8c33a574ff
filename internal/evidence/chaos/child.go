//go:build unix

package chaos

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"sync/atomic"
	"syscall"

	"github.com/semelhq/semel/internal/cli"
	"github.com/semelhq/semel/internal/dev/devstack"
)

const roleVariable = "SEMEL_CHAOS_ROLE"

// Child plays an executor or a NATS node, and exits, if a run has started this
// process as one. Otherwise it returns at once.
func Child() {
	switch os.Getenv(roleVariable) {
	case "executor":
		ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
		code := cli.Run(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr)
		stop()
		os.Exit(code)
	case "node":
		fmt.Fprintln(os.Stderr, serveNode(os.Args[1]))
		os.Exit(1)
	}
}

func serveNode(settings string) error {
	var node devstack.NATSNode
	if err := json.Unmarshal([]byte(settings), &node); err != nil {
		return err
	}
	if _, err := node.Start(); err != nil {
		return err
	}
	select {}
}

// A child is one life of a process.
type child struct {
	cmd        *exec.Cmd
	expectExit atomic.Bool
	exited     chan struct{}
	// err is set by then, unless it exited with 0.
	err error
}

// spawn starts this program in a role. If it ends unasked, so does the run.
func (s *stack) spawn(role string, args ...string) (*child, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	c := &child{cmd: exec.Command(self, args...), exited: make(chan struct{})}
	for _, variable := range os.Environ() {
		if !strings.HasPrefix(variable, "OTEL_") { // traces would leave loopback
			c.cmd.Env = append(c.cmd.Env, variable)
		}
	}
	// A killed process could not report a data race through its exit code.
	c.cmd.Env = append(c.cmd.Env, roleVariable+"="+role, "GORACE=halt_on_error=1 atexit_sleep_ms=0")
	var output io.Reader
	output, err = c.cmd.StderrPipe()
	if err != nil {
		return nil, err
	}
	if err := s.group.Start(c.cmd); err != nil {
		return nil, err
	}
	s.children.Go(func() {
		defer close(c.exited)
		words := s.logs.read(output)
		if err := c.cmd.Wait(); err != nil {
			c.err = fmt.Errorf("%w\n%s", err, words)
		}
		if !c.expectExit.Load() {
			s.abort(fmt.Errorf("an unharmed %s has ended: %s\n%s", role, c.cmd.ProcessState, words))
		}
	})
	return c, nil
}

// end sends a signal, and waits until the process is gone.
func (c *child) end(ctx context.Context, signal syscall.Signal) error {
	c.expectExit.Store(true)
	if err := c.cmd.Process.Signal(signal); err != nil {
		return err
	}
	return receive(ctx, c.exited)
}
