package main

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	submitters = 64
	// pace is how many jobs a second the open loop sends.
	pace = 50
)

// A drive has every id done once, and returns how long each took, if it knows.
type drive func(ctx context.Context, sys system, ids []string) ([]time.Duration, error)

func waiting(ctx context.Context, r *runner, contenders []contender) (string, error) {
	return r.compare(ctx, load{
		title: fmt.Sprintf("%d submitters, each waiting", submitters), count: r.count, primers: primers, drive: closedLoop(submitters),
	}, contenders)
}

func flood(ctx context.Context, r *runner, contenders []contender) (string, error) {
	return r.compare(ctx, load{title: "A flood", count: r.flood, primers: primers, drive: allAtOnce}, contenders)
}

func latency(ctx context.Context, r *runner, contenders []contender) (string, error) {
	return r.compare(ctx, load{
		title: fmt.Sprintf("%d jobs a second", pace), count: r.paced, primers: primers, drive: openLoop, byLatency: true,
	}, contenders)
}

// closedLoop has n submitters, each of which sends its next job when it has the result of its last.
func closedLoop(n int) drive {
	return func(ctx context.Context, sys system, ids []string) ([]time.Duration, error) {
		latencies := make([]time.Duration, len(ids))
		var taken atomic.Int64
		group, ctx := errgroup.WithContext(ctx)
		for range n {
			group.Go(func() (err error) {
				for i := taken.Add(1) - 1; i < int64(len(ids)) && err == nil; i = taken.Add(1) - 1 {
					latencies[i], err = timed(ctx, sys, ids[i])
				}
				return err
			})
		}
		return latencies, group.Wait()
	}
}

// allAtOnce takes a system's bulk path. If it has none, each job gets a goroutine.
func allAtOnce(ctx context.Context, sys system, ids []string) ([]time.Duration, error) {
	if b, ok := sys.(bulk); ok {
		return nil, b.doAll(ctx, ids)
	}
	_, err := closedLoop(len(ids))(ctx, sys, ids)
	return nil, err
}

// openLoop sends each job at its time, whatever has become of those before it.
func openLoop(ctx context.Context, sys system, ids []string) ([]time.Duration, error) {
	latencies := make([]time.Duration, len(ids))
	group, running := errgroup.WithContext(ctx)
	began := time.Now()
	for i, id := range ids {
		if pause(running, time.Until(began.Add(time.Duration(i)*time.Second/pace))) != nil {
			break
		}
		group.Go(func() (err error) {
			latencies[i], err = timed(running, sys, id)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return latencies, context.Cause(ctx)
}

func timed(ctx context.Context, sys system, id string) (time.Duration, error) {
	began := time.Now()
	if err := sys.do(ctx, id); err != nil {
		return 0, fmt.Errorf("%s: %w", id, err)
	}
	return time.Since(began), nil
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
