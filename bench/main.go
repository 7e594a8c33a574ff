// Command bench measures Semel beside its peers, on one PostgreSQL and one
// loopback provider, and prints the figures as Markdown.
//
// Contenders and scenarios are listed in [allScenarios]. It is a module of its
// own, so that the peers stay out of Semel's go.mod.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
)

func main() {
	serveIfAsked()
	o, err := parseFlags(os.Args[1:], os.Stderr)
	if errors.Is(err, flag.ErrHelp) {
		return
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err = run(ctx, o, os.Stdout, os.Stderr)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

// run prints nothing to out unless every effect was right.
func run(ctx context.Context, o options, out, progress io.Writer) (err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, o.limit, fmt.Errorf("the run took more than %s; raise -limit, or lower -count or -rounds", o.limit))
	defer cancel()
	s, err := startStack(ctx, o.syncNATS, progress)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.stop()) }()
	report, err := s.describe(ctx)
	if err != nil {
		return err
	}
	r := &runner{options: o, stack: s, progress: progress, figures: map[string]float64{}}
	for _, sc := range scenarios(o) {
		text, err := r.play(ctx, sc)
		if err != nil {
			return errors.Join(fmt.Errorf("%s: %w", sc.id, err), context.Cause(ctx))
		}
		report += "\n" + text
	}
	_, err = io.WriteString(out, report+"\n"+judge(r.figures))
	return err
}
