//go:build unix

// Command chaos breaks real executors, PostgreSQL and NATS under load, and audits
// what is left. It exits 1 on a violation or at its time limit, and 2 on bad usage.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/semelhq/semel/internal/evidence/chaos"
)

func main() {
	chaos.Child()
	os.Exit(run())
}

func run() int {
	var o chaos.Options
	flag.IntVar(&o.Intents, "intents", 10_000, "the least number of intents to record")
	flag.IntVar(&o.Kills, "kills", 10, "the least number of executors to kill; the other faults come in proportion")
	flag.Uint64Var(&o.Seed, "seed", 1, "fixes the load and the order of the faults, but not their timing")
	flag.DurationVar(&o.Freeze, "freeze", 12*time.Second, "the longest that an executor is frozen")
	flag.DurationVar(&o.Limit, "limit", 15*time.Minute, "fail if the run takes longer")
	flag.Parse()
	err := o.Check()
	if flag.NArg() > 0 {
		err = fmt.Errorf("%q is not a flag; see -help", flag.Arg(0))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "chaos:", err)
		return 2
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends it at once, and the watchdogs tidy up
	report, err := chaos.Run(ctx, o, os.Stderr)
	if report != nil {
		fmt.Print("\n", report)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "chaos:", err)
	}
	if err != nil || len(report.Violations) > 0 {
		return 1
	}
	return 0
}
