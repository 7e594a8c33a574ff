// Command bench measures Semel beside its peers, on one PostgreSQL and one
// loopback provider, and prints the figures as Markdown.
//
// A contender is a file that returns a [contender], and a scenario one that
// returns a [scenario]. Both are listed in [scenarios]. It is a module of its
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
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const (
	maxRounds = 50
	// maxCount bounds the provider's memory, since it forgets nothing.
	maxCount = 50_000
	// maxPool stays well within the 300 connections of the private server.
	maxPool = 200
)

type options struct {
	rounds, count int
	limit         time.Duration
	riverPools    []int
	syncNATS      bool
	// only keeps the contenders whose id begins with it.
	only, profile string
}

func scenarios(o options) []scenario {
	contenders := []contender{semelIntents(), semelPlans()}
	for _, size := range o.riverPools {
		contenders = append(contenders, riverJobs(size))
	}
	contenders = slices.DeleteFunc(contenders, func(c contender) bool { return !strings.HasPrefix(c.id, o.only) })
	return []scenario{waiting(contenders)}
}

func main() {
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

func parseFlags(args []string, usage io.Writer) (o options, err error) {
	flags := flag.NewFlagSet("bench", flag.ContinueOnError)
	flags.SetOutput(usage)
	flags.IntVar(&o.rounds, "rounds", 5, "measured rounds, after one that warms up")
	flags.IntVar(&o.count, "count", 6000, "jobs for each contender in a round; a plan's step is one job")
	flags.DurationVar(&o.limit, "limit", 10*time.Minute, "the time after which the run fails")
	flags.BoolVar(&o.syncNATS, "sync-nats", false, "have NATS fsync every write, as sync_interval: always does")
	flags.StringVar(&o.only, "only", "", "run only the contenders whose id begins with this `prefix`")
	flags.StringVar(&o.profile, "cpuprofile", "", "write a CPU profile of each contender's last round to `folder`/SCENARIO-ID.pprof")
	pools := flags.String("river-pools", "8,16,32,64", "the pool `sizes` to run River with; ratios are to the fastest")
	if err := flags.Parse(args); err != nil {
		return o, err
	}
	for text := range strings.SplitSeq(*pools, ",") {
		size, err := strconv.Atoi(strings.TrimSpace(text))
		if err != nil || size < 1 || size > maxPool || slices.Contains(o.riverPools, size) {
			return o, fmt.Errorf("-river-pools has %q; give different numbers from 1 to %d, such as 8,16", text, maxPool)
		}
		o.riverPools = append(o.riverPools, size)
	}
	switch {
	case flags.NArg() > 0:
		return o, fmt.Errorf("%q is not a flag; see -help", flags.Arg(0))
	case o.rounds < 1 || o.rounds > maxRounds:
		return o, fmt.Errorf("-rounds is %d; give 1 to %d", o.rounds, maxRounds)
	case o.count < planSteps || o.count > maxCount:
		return o, fmt.Errorf("-count is %d; give %d to %d", o.count, planSteps, maxCount)
	case o.limit <= 0:
		return o, fmt.Errorf("-limit is %s; give a time such as 10m", o.limit)
	case !slices.ContainsFunc(scenarios(o), func(s scenario) bool { return len(s.contenders) > 0 }):
		return o, fmt.Errorf("-only %q matches no contender; try semel, semel_intents, semel_plans or river", o.only)
	}
	return o, nil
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
	r := &runner{options: o, stack: s, progress: progress}
	for _, sc := range scenarios(o) {
		results, err := r.play(ctx, sc)
		if err != nil {
			return errors.Join(err, context.Cause(ctx))
		}
		report += "\n" + table(sc.title, o, results)
	}
	_, err = io.WriteString(out, report)
	return err
}
