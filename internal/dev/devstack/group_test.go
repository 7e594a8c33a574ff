//go:build unix

package devstack

import (
	"io"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"testing"
	"time"
)

const groupVariable = "DEVSTACK_TEST_GROUP_ROLE"

// playInGroup is a parent that freezes its child, or else that child.
func playInGroup(role string) error {
	if role == "child" {
		signal.Ignore(syscall.SIGHUP) // which the system sends to frozen orphans, and would do the watchdog's work
		_ = os.Stdout.Close()
		time.Sleep(2 * time.Minute)
		return nil
	}
	g, err := NewGroup("test")
	if err != nil {
		return err
	}
	child := exec.Command(os.Args[0], g.Dir())
	child.Env = append(os.Environ(), groupVariable+"=child")
	ready, err := child.StdoutPipe()
	if err == nil {
		err = g.Start(child)
	}
	if err == nil {
		_, _ = io.Copy(io.Discard, ready)
		err = Freeze(child.Process)
	}
	if err == nil {
		_, _ = os.Stdout.WriteString("frozen\n")
		_, err = io.Copy(io.Discard, os.Stdin)
	}
	return err
}

func TestAFrozenChildGoesWithItsParent(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	p := startSelf(t, groupVariable+"=parent")
	if got := p.line(t); got != "frozen" || !p.hasProcesses(t) {
		t.Fatalf("no child can be seen; the parent said %q", got)
	}
	p.kill()
	p.awaitNothingLeft(t)
}
