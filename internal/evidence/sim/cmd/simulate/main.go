// Simulate runs Semel's rules through seeded worlds of faults, and checks each
// against the provider's books. It exits 1 on the first violation.
//
//	go run ./internal/evidence/sim/cmd/simulate -intents 1000000
//	go run ./internal/evidence/sim/cmd/simulate -seed 42
//	go run ./internal/evidence/sim/cmd/simulate -table
//	go run ./internal/evidence/sim/cmd/simulate -failovers
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"runtime"
	"runtime/debug"
	"time"

	"github.com/semelhq/semel/internal/evidence/sim/failover"
	"github.com/semelhq/semel/internal/evidence/sim/seeded"
)

const (
	maxWorkers = 256
	// stuckAfter is thousands of times what a world takes.
	stuckAfter = time.Minute
)

var errViolation = errors.New("a promise was broken")

func main() {
	// A world is small and soon garbage, so by default the collector would run all the time.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(800)
	}
	switch err := run(os.Args[1:], os.Stdout); {
	case errors.Is(err, errViolation):
		os.Exit(1)
	case err != nil && !errors.Is(err, flag.ErrHelp):
		fmt.Fprintln(os.Stderr, "simulate:", err)
		os.Exit(2)
	}
}

func run(args []string, out io.Writer) error {
	flags := flag.NewFlagSet("simulate", flag.ContinueOnError)
	intents := flags.Int("intents", 100_000, "run worlds until they have recorded this many intents")
	from := flags.Uint64("from", 1, "the first seed")
	seed := flags.Uint64("seed", 0, "replay this one seed, and tell its story")
	workers := flags.Int("workers", min(runtime.GOMAXPROCS(0), maxWorkers), "how many worlds run at once; the result does not depend on it")
	table := flags.Bool("table", false, "print the table of fault mode by contract, beside two baselines")
	failovers := flags.Bool("failovers", false, "try every order of steps in the model of the witness, and then go without each of its rules")
	if err := flags.Parse(args); err != nil {
		return err
	}
	replays := false
	flags.Visit(func(f *flag.Flag) { replays = replays || f.Name == "seed" })
	switch {
	case flags.NArg() > 0:
		return fmt.Errorf("%q is not a flag; to replay a seed, use -seed", flags.Arg(0))
	case *intents < 1:
		return errors.New("-intents must be at least 1")
	case *workers < 1 || *workers > maxWorkers:
		return fmt.Errorf("-workers must be from 1 to %d", maxWorkers)
	case *table:
		return printTable(out, *from)
	case *failovers:
		return exploreFailovers(out)
	case replays:
		return replay(out, *seed)
	}
	return search(out, *from, *intents, *workers)
}

func replay(out io.Writer, seed uint64) error {
	result, story := seeded.Replay(seed)
	if result.Violation == nil {
		_, err := fmt.Fprintf(out, "seed %d: %d intents, no violation\n\n%s", seed, result.Tally.Intents(), story)
		return err
	}
	_, err := fmt.Fprintf(out, "seed %d: %v\n\n%s\nTo replay it: go run ./internal/evidence/sim/cmd/simulate -seed %[1]d\n", seed, result.Violation, story)
	return errors.Join(errViolation, err)
}

// worlds runs seeds until ctx ends, and gives their results in order.
func worlds(ctx context.Context, seed uint64, workers int) <-chan chan seeded.Result {
	results := make(chan chan seeded.Result, workers-1) // its reader waits for one more
	go func() {
		for ; ; seed++ {
			result := make(chan seeded.Result, 1)
			select {
			case results <- result:
				go func(seed uint64) { result <- seeded.Run(seed) }(seed)
			case <-ctx.Done():
				return
			}
		}
	}()
	return results
}

func search(out io.Writer, from uint64, intents, workers int) error {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	began, tally, done := time.Now(), seeded.Tally{}, 0
	results := worlds(ctx, from, workers)
	for seed := from; ; seed++ {
		var result seeded.Result
		select {
		case result = <-<-results:
		case <-time.After(stuckAfter):
			_, err := fmt.Fprintf(out, "seed %d: a step has not returned in %s. To see where it spins, run -seed %[1]d and send it SIGQUIT.\n", seed, stuckAfter)
			return errors.Join(errViolation, err)
		}
		tally.Add(result.Tally)
		if done += result.Tally.Intents(); result.Violation != nil {
			_, err := fmt.Fprintf(out, "A violation within %d intents, by ", done)
			return errors.Join(errViolation, err, replay(out, seed))
		}
		if done >= intents {
			_, err := fmt.Fprintf(out, "%d intents in seeds %d to %d, no violation (%s, -workers %d)\n\n%s\n",
				done, from, seed, time.Since(began).Round(100*time.Millisecond), workers, tally)
			return err
		}
	}
}

func printTable(out io.Writer, from uint64) error {
	const seeds = 100
	table, violation := seeded.Table(from, seeds)
	if violation != nil {
		_, err := fmt.Fprintln(out, violation)
		return errors.Join(errViolation, err)
	}
	_, err := io.WriteString(out, table)
	return err
}

func exploreFailovers(out io.Writer) error {
	model := failover.Model{Faults: 2, Backups: 1, Commits: 3}
	worlds, violation := model.Explore()
	if violation != nil {
		_, err := fmt.Fprintln(out, violation)
		return errors.Join(errViolation, err)
	}
	report := fmt.Sprintf("%d worlds, no violation\n", worlds)
	for _, model.Without = range failover.Rules() {
		_, violation := model.Explore()
		if violation == nil {
			return fmt.Errorf("no promise is broken without the rule that %s", model.Without)
		}
		report += fmt.Sprintf("\nWithout the rule that %s, %v\n", model.Without, violation)
	}
	_, err := io.WriteString(out, report)
	return err
}
