package main

import (
	"flag"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	// maxCount bounds the provider's memory, since it forgets nothing during a scenario.
	maxCount = 50_000
	// maxPool stays well within the 300 connections of the private server.
	maxPool = 200
)

type options struct {
	rounds, count, flood, paced, waves, finished, lossy int
	limit, idle, slowCall                               time.Duration
	riverPools                                          []int
	syncNATS                                            bool
	// scenarios has ids, and only the beginnings of contenders' ids. An empty list keeps all.
	scenarios, only []string
	profile         string
}

func parseFlags(args []string, usage io.Writer) (o options, err error) {
	flags := flag.NewFlagSet("bench", flag.ContinueOnError)
	flags.SetOutput(usage)
	sizes := []struct {
		value              *int
		name               string
		usual, least, most int
		help               string
	}{
		{&o.rounds, "rounds", 3, 1, 50, "measured rounds, after one that warms up"},
		{&o.count, "count", 6000, planSteps, maxCount, "jobs in a turn of waiting and of large; a plan's step is one job"},
		{&o.flood, "flood", 20_000, 1, maxCount, "jobs in a turn of flood"},
		{&o.paced, "paced", 200, 1, maxCount, "jobs in a turn of latency"},
		{&o.waves, "waves", 16, 2, 200, "jobs for each slot in a turn of scaling"},
		{&o.finished, "finished", 1_000_000, 100, 10_000_000, "finished intents in the large database; a tenth as many wait"},
		{&o.lossy, "lossy", 1000, 10, maxCount, "jobs for each contender in lost"},
	}
	for _, size := range sizes {
		flags.IntVar(size.value, size.name, size.usual, size.help)
	}
	flags.DurationVar(&o.idle, "idle", 15*time.Second, "how long an idle executor is watched")
	flags.DurationVar(&o.slowCall, "slow-call", 200*time.Millisecond, "how long the provider takes in scaling")
	flags.DurationVar(&o.limit, "limit", 30*time.Minute, "the time after which the run fails")
	flags.BoolVar(&o.syncNATS, "sync-nats", false, "have NATS fsync every write, as sync_interval: always does")
	flags.StringVar(&o.profile, "cpuprofile", "", "write a CPU profile of each contender's last round to `folder`/SCENARIO-ID.pprof")
	chosen := flags.String("scenario", "", "run only these `scenarios`: waiting,flood,latency,scaling,idle,lost,large")
	only := flags.String("only", "", "run only the contenders whose id begins with one of these `prefixes`, such as semel_library,river")
	pools := flags.String("river-pools", "16,32,64", "the pool `sizes` to run River with in waiting; other scenarios take the first")
	if err := flags.Parse(args); err != nil {
		return o, err
	}
	o.scenarios, o.only = list(*chosen), list(*only)
	for text := range strings.SplitSeq(*pools, ",") {
		size, err := strconv.Atoi(strings.TrimSpace(text))
		if err != nil || size < 1 || size > maxPool || slices.Contains(o.riverPools, size) {
			return o, fmt.Errorf("-river-pools has %q; give different numbers from 1 to %d, such as 8,16", text, maxPool)
		}
		o.riverPools = append(o.riverPools, size)
	}
	for _, size := range sizes {
		if *size.value < size.least || *size.value > size.most {
			return o, fmt.Errorf("-%s is %d; give %d to %d", size.name, *size.value, size.least, size.most)
		}
	}
	switch {
	case flags.NArg() > 0:
		return o, fmt.Errorf("%q is not a flag; see -help", flags.Arg(0))
	case o.limit <= 0:
		return o, fmt.Errorf("-limit is %s; give a time such as 20m", o.limit)
	case o.slowCall <= 0 || o.slowCall > 10*time.Second:
		return o, fmt.Errorf("-slow-call is %s; give up to 10s", o.slowCall)
	case o.idle <= 0:
		return o, fmt.Errorf("-idle is %s; give a time such as 15s", o.idle)
	}
	return o, o.checkChoices()
}

func list(text string) []string { return strings.Fields(strings.ReplaceAll(text, ",", " ")) }

// checkChoices refuses a name that would choose nothing.
func (o options) checkChoices() error {
	var ids, contenders []string
	for _, sc := range allScenarios(o) {
		ids = append(ids, sc.id)
		for _, c := range sc.contenders {
			if (len(o.scenarios) == 0 || slices.Contains(o.scenarios, sc.id)) && !slices.Contains(contenders, c.id) {
				contenders = append(contenders, c.id)
			}
		}
	}
	for _, id := range o.scenarios {
		if !slices.Contains(ids, id) {
			return fmt.Errorf("-scenario has %q; choose from %s", id, strings.Join(ids, ", "))
		}
	}
	for _, prefix := range o.only {
		if !slices.ContainsFunc(contenders, func(id string) bool { return strings.HasPrefix(id, prefix) }) {
			return fmt.Errorf("-only has %q, which matches no contender; choose from %s", prefix, strings.Join(contenders, ", "))
		}
	}
	return nil
}
