// Command semel runs executors, and is the operator's way to talk to them.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/semelhq/semel/internal/cli"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// The first signal asks for a graceful stop. The second has its usual, immediate effect.
	context.AfterFunc(ctx, stop)
	os.Exit(cli.Run(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
