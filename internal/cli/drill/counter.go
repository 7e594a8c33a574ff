package drill

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"github.com/semelhq/semel/internal/driver/secret"
	"github.com/semelhq/semel/internal/text/terminal"
	"github.com/semelhq/semel/internal/text/textfile"
)

const (
	countWithin = 20 * time.Second
	// maxOutput is how much of a command's output is kept, and maxQuote how much of any text is shown.
	maxOutput = 8 << 10
	maxQuote  = 200
	countCure = "it must print one whole number: how many effects the provider holds for $SEMEL_TRIAL"
)

// A counter runs the count command. Its errors never quote the command, which may hold a secret.
type counter struct {
	command string
	within  time.Duration
	secrets *secret.Set
}

func (c *counter) count(ctx context.Context, value string) (int, error) {
	bounded, cancel := context.WithTimeout(ctx, c.within)
	defer cancel()
	var stdout, stderr head
	cmd := shell(bounded, c.command)
	cmd.Env = append(os.Environ(), "SEMEL_TRIAL="+value)
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &stdout, &stderr, time.Second
	err := cmd.Run()
	text, _ := textfile.Decode(stdout) // what is not text is no number either
	n, unreadable := strconv.ParseUint(strings.TrimSpace(string(text)), 10, 31)
	// grep -c exits with 1 when it prints 0. The ordinary call shows up a command that can print nothing else.
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == 1 && unreadable == nil && n == 0 || errors.Is(err, exec.ErrWaitDelay) {
		err = nil
	}
	switch {
	case ctx.Err() != nil:
		return 0, ctx.Err()
	case err != nil && bounded.Err() != nil:
		return 0, fmt.Errorf("--count did not end within %s; it gets no input, and %s", formatDuration(c.within), countCure)
	case err != nil:
		return 0, fmt.Errorf("--count failed (%w), saying %q; %s", err, stderr.quote(c.secrets), countCure)
	case unreadable != nil:
		return 0, fmt.Errorf("--count printed %q; %s", stdout.quote(c.secrets), countCure)
	}
	return int(n), nil
}

// A head keeps the beginning of what is written to it.
type head []byte

func (h *head) Write(p []byte) (int, error) {
	*h = append(*h, p[:min(len(p), maxOutput-len(*h))]...)
	return len(p), nil
}

func (h *head) quote(secrets *secret.Set) string {
	clean, _ := secrets.ScrubBroken(*h)
	return terminal.Cut(strings.TrimSpace(string(clean)), maxQuote)
}
