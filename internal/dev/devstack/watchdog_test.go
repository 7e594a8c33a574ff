//go:build unix

package devstack

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/semelhq/semel/internal/dev/must"
)

const parentVariable = "DEVSTACK_TEST_PARENT_DIR"

func TestMain(m *testing.M) {
	if role, ok := os.LookupEnv(groupVariable); ok {
		fmt.Println(playInGroup(role))
		return
	}
	if dir, ok := os.LookupEnv(parentVariable); ok {
		if err := runParent(dir); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	m.Run()
}

// runParent is the process that the tests kill. It exits without stopping
// anything when its input ends.
func runParent(dir string) error {
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt)
	if _, err := StartNATS(NATSOptions{Dir: dir}); err != nil {
		return err
	}
	p, err := StartPostgres(context.Background(), PostgresOptions{Dir: dir, Fast: true})
	if err != nil {
		return err
	}
	fmt.Println(p.URL())
	go func() { fmt.Println(<-interrupts) }()
	_, err = io.Copy(io.Discard, os.Stdin)
	return err
}

type parent struct {
	*exec.Cmd
	input  io.Closer
	output *bufio.Scanner
	temp   string
}

func startParent(t *testing.T, dir string) *parent {
	t.Helper()
	return startSelf(t, parentVariable+"="+dir)
}

func startSelf(t *testing.T, variable string) *parent {
	t.Helper()
	p := &parent{Cmd: exec.Command(os.Args[0]), temp: openDir(t)}
	p.Env = append(os.Environ(), variable, "TMPDIR="+p.temp)
	p.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // as a shell would start it
	p.Stderr = os.Stderr
	output, err := p.StdoutPipe()
	must.NoError(t, err)
	p.output = bufio.NewScanner(output)
	p.input, err = p.StdinPipe()
	must.NoError(t, err)
	must.NoError(t, p.Start())
	t.Cleanup(p.kill)
	return p
}

func (p *parent) line(t *testing.T) string {
	t.Helper()
	if !p.output.Scan() {
		t.Fatal("the parent ended")
	}
	return p.output.Text()
}

func (p *parent) kill() {
	_ = p.Process.Kill()
	_ = p.Wait()
}

// awaitNothingLeft waits until no file and no process mentions the parent's TMPDIR.
func (p *parent) awaitNothingLeft(t *testing.T) {
	t.Helper()
	must.NoError(t, poll(t.Context(), time.Minute, func() (bool, error) {
		files, err := os.ReadDir(p.temp)
		return len(files) == 0 && !p.hasProcesses(t), err
	}))
}

func (p *parent) hasProcesses(t *testing.T) bool {
	t.Helper()
	lines, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, line := range lines {
		if text, _ := readLine(line); strings.Contains(text, p.temp) {
			return true
		}
	}
	if len(lines) > 0 {
		return false
	}
	list, err := exec.Command("ps", "-A", "-ww", "-o", "command").Output()
	must.NoError(t, err)
	return strings.Contains(string(list), p.temp)
}

func TestNothingIsLeftAfterAKill(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	p := startParent(t, "")
	conn, err := pgx.Connect(t.Context(), p.line(t))
	must.NoError(t, err)
	if !p.hasProcesses(t) {
		t.Fatal("the server's processes cannot be seen")
	}
	p.kill()
	p.awaitNothingLeft(t)
	if conn.Ping(t.Context()) == nil {
		t.Error("a backend is still running")
	}
}

func TestNothingIsLeftAfterAKillDuringInitdb(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	p := startParent(t, "")
	must.NoError(t, poll(t.Context(), time.Minute, func() (bool, error) {
		begun, err := filepath.Glob(filepath.Join(p.temp, "*", homeName, "data*", "global"))
		return len(begun) > 0, err
	}))
	p.kill()
	p.awaitNothingLeft(t)
}

func TestKeptDirStartsAgainAfterAKill(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	options := PostgresOptions{Dir: keptDir(t), Fast: true}
	p := startParent(t, options.Dir)
	ask(t, p.line(t), writeNote)
	_, err := StartPostgres(t.Context(), options)
	wantError(t, err, "in use")

	p.kill()
	wantNote(t, startPostgres(t, options))
	startNATS(t, NATSOptions{Dir: options.Dir})
}

func TestCtrlCDoesNotReachPostgres(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	p := startParent(t, "")
	url := p.line(t)
	must.NoError(t, syscall.Kill(-p.Process.Pid, syscall.SIGINT))
	if got := p.line(t); got != "interrupt" {
		t.Fatalf("the parent said %q", got)
	}
	ask(t, url, writeNote)

	must.NoError(t, errors.Join(p.input.Close(), p.Wait()))
	p.awaitNothingLeft(t)
}
