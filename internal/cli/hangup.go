package cli

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/semelhq/semel/internal/text/terminal"
)

// onHangup passes SIGHUP on as a request to reload. A terminal that is closed sends the same signal. The
// context then ends instead, so that an executor does not outlive the window in which it was started.
func (a *app) onHangup(ctx context.Context) (_ context.Context, reload <-chan os.Signal, stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	hangups, reloads := make(chan os.Signal, 1), make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	hadTerminal, done := terminal.Is(a.stderr), make(chan struct{})
	go func() {
		for {
			select {
			case <-done:
				return
			case hangup := <-hangups:
				if hadTerminal && !terminal.Is(a.stderr) {
					cancel()
					return
				}
				select {
				case reloads <- hangup:
				default: // One is waiting, and will read the file as it is then.
				}
			}
		}
	}()
	return ctx, reloads, func() {
		signal.Stop(hangups)
		close(done)
		cancel()
	}
}
