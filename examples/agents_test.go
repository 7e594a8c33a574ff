//go:build examples

package examples_test

import (
	"bytes"
	"context"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/semelhq/semel/internal/dev/faulty"
	"github.com/semelhq/semel/internal/dev/must"
)

// A program is a command that has been started.
type program struct {
	cmd    *exec.Cmd
	output bytes.Buffer
}

func launch(t *testing.T, env []string, command ...string) *program {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	p := &program{cmd: exec.CommandContext(ctx, command[0], command[1:]...)}
	p.cmd.Env = append(os.Environ(), env...)
	p.cmd.Stdout, p.cmd.Stderr = &p.output, &p.output
	must.NoError(t, p.cmd.Start())
	return p
}

// ends waits for the program, and checks its exit code and its output.
func (p *program) ends(t *testing.T, code int, says ...string) {
	t.Helper()
	err := p.cmd.Wait()
	output := p.output.String()
	if p.cmd.ProcessState.ExitCode() != code {
		t.Fatalf("it ended with %v, want exit code %d:\n%s", err, code, output)
	}
	for _, text := range says {
		if !strings.Contains(output, text) {
			t.Errorf("its output lacks %q:\n%s", text, output)
		}
	}
	if strings.Contains(output, token) {
		t.Errorf("its output holds the token:\n%s", output)
	}
}

func TestALostReplyAndASecondRunMakeOneEffect(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.start(t).Provider.Script("1042", faulty.LoseReply)
	for range 2 {
		typescript(t, s, "1042", "1500").ends(t, 0, `"use_result"`, `"rec_1"`, `"refund-order:1042"`)
	}
	typescript(t, s, "1042", "1600").ends(t, 1, "conflict: ", "args")
	s.WantCounts("1042", 2, 1)
}

func TestEveryDigitIsKept(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	const large, long = "9007199254740993", "0.12345678901234567890123"
	s.start(t).Provider.Script("1", faulty.AnswerAfter(http.StatusOK, `{"n": `+large+`, "rate": `+long+`}`))
	typescript(t, s, "1", large).ends(t, 0, large, long)
	if made := s.Provider.Ledger(); len(made) != 1 || made[0].Amount != 9007199254740993 {
		t.Errorf("the provider made %+v", made)
	}
}

func TestARefusalMeansReplan(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.start(t).Provider.Script("1", faulty.Refuse(http.StatusUnprocessableEntity))
	typescript(t, s, "1", "1500").ends(t, 3, `"replan"`, `"semantic"`, "needs a new id")
	s.WantCounts("1", 1, 0)
}

func TestAForbiddenToolMeansStop(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.start(t, "tools: [refund]", "tools: []")
	typescript(t, s, "1", "1500").ends(t, 3, `"stop"`, `"not_permitted"`, "Tell a person")
	s.WantCounts("1", 0, 0)
}

func TestDoubtWithNoKeyMeansWait(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.start(t, "idempotency:", "#").Provider.Script("1", faulty.LoseReply)
	for range 2 {
		typescript(t, s, "1", "1500").ends(t, 5, `"wait"`, `"unknown"`, "again later")
	}
	s.WantCounts("1", 1, 1)
}

func TestAnotherProgramPicksUpALateResult(t *testing.T) {
	t.Parallel()
	s, gate := newSite(t).start(t), make(chan struct{})
	s.Provider.Script("1", faulty.HangUntil(gate))
	typescript(t, s, "1", "1500", "1").ends(t, 5, `"wait"`)
	later := typescript(t, s, "1", "1500")
	close(gate)
	later.ends(t, 0, `"rec_1"`)
	s.WantCounts("1", 1, 1)
}
