package main

import (
	"bufio"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/teststack"
)

func TestServeOutlivesTheReaderOfItsLog(t *testing.T) {
	teststack.SkipIfShort(t)
	t.Parallel()
	_, operator := served(t, " {}")
	serve := exec.CommandContext(t.Context(), must.Get(os.Executable())(t), "serve")
	serve.Dir, serve.Env = operator.dir, []string{"SEMEL_TEST_AS_COMMAND=1", "GORACE=atexit_sleep_ms=0"}
	log := must.Get(serve.StderrPipe())(t)
	must.NoError(t, serve.Start())
	for lines := bufio.NewScanner(log); lines.Scan(); {
		if strings.Contains(lines.Text(), `"ready"`) {
			break
		}
	}
	must.NoError(t, log.Close())
	must.NoError(t, serve.Process.Signal(syscall.SIGTERM)) // It logs that it is stopping.
	must.NoError(t, serve.Wait())
}
