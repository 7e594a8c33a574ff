package main

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

const submitters = 64

// waiting is a closed loop: a submitter sends its next job when it has the result of its last.
func waiting(contenders []contender) scenario {
	return scenario{
		id: "waiting", title: fmt.Sprintf("%d submitters, each waiting", submitters),
		contenders: contenders, drive: driveWaiting,
	}
}

func driveWaiting(ctx context.Context, sys system, ids []string) ([]time.Duration, error) {
	latencies := make([]time.Duration, len(ids))
	var taken atomic.Int64
	group, ctx := errgroup.WithContext(ctx)
	for range submitters {
		group.Go(func() error {
			for i := taken.Add(1) - 1; i < int64(len(ids)); i = taken.Add(1) - 1 {
				began := time.Now()
				if err := sys.do(ctx, ids[i]); err != nil {
					return fmt.Errorf("%s: %w", ids[i], err)
				}
				latencies[i] = time.Since(began)
			}
			return nil
		})
	}
	return latencies, group.Wait()
}
