package mcptool

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/semelhq/semel/tool"
)

// A server's list is read every followEvery, and never twice within followGap.
const (
	followEvery = time.Minute
	followGap   = time.Second
)

// Follow keeps the descriptions and schemas of some MCP tools fresh until ctx ends. It asks each server
// once for all its tools, and reports for each tool what came of that. Looked is called concurrently.
func Follow(ctx context.Context, tools []*tool.Tool, looked func(*tool.Tool, error)) {
	byServer := map[*pool][]*tool.Tool{}
	for _, t := range tools {
		p := driverOf(t).spec.Server.pool
		byServer[p] = append(byServer[p], t)
	}
	var loops sync.WaitGroup
	for p, itsTools := range byServer {
		loops.Go(func() { p.follow(ctx, itsTools, looked) })
	}
	loops.Wait()
}

func driverOf(t *tool.Tool) *Driver { return t.Driver.(*Driver) }

func (p *pool) follow(ctx context.Context, tools []*tool.Tool, looked func(*tool.Tool, error)) {
	for backoff := followGap; ctx.Err() == nil; {
		failed := look(ctx, tools, looked)
		gap, leastGap := backoff, followGap
		backoff = min(2*backoff, followEvery)
		if failed == nil {
			gap, backoff = followEvery, followGap
		} else {
			leastGap = max(followGap, failed.retryAfter)
		}
		pause(ctx, leastGap, nil)
		pause(ctx, gap-leastGap, p.list.refresh)
	}
}

// look reads the list of one server, within the longest timeout of its tools. It returns the last of their troubles, or nil.
func look(ctx context.Context, tools []*tool.Tool, looked func(*tool.Tool, error)) (failed *notSent) {
	var within time.Duration
	for _, t := range tools {
		within = max(within, t.Contract.Timeout)
	}
	ctx, cancel := context.WithTimeout(ctx, within)
	defer cancel()
	list, listErr := driverOf(tools[0]).spec.Server.tools(ctx, time.Now().Add(-followGap))
	for _, t := range tools {
		d, err := driverOf(t), listErr
		if err == nil {
			err = list.checkUsable(d.spec.Call.Tool)
		}
		if stopped, ok := errors.AsType[*notSent](err); ok {
			failed = stopped
			looked(t, errors.New(stopped.explain(d.spec.Reader.Secrets)))
			continue
		}
		d.learn(list)
		looked(t, nil)
	}
	return failed
}

func pause(ctx context.Context, length time.Duration, cut <-chan struct{}) {
	select {
	case <-time.After(length):
	case <-cut:
	case <-ctx.Done():
	}
}
