package server

import (
	"context"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/semelhq/semel/internal/config"
	"github.com/semelhq/semel/internal/driver/mcptool"
	"github.com/semelhq/semel/tool"
)

// firstLookWithin is how long MCP servers may hold up an executor's start.
const firstLookWithin = 5 * time.Second

// A followedTool is the state of one MCP tool. Only its own server's loop changes it.
type followedTool struct {
	firstLook context.Context
	looked    context.CancelFunc
	failing   bool
}

// followServers has each MCP tool learn its description and schema, and keep them
// fresh until stop. awaitFirstLooks returns once each has had its first look, or has had time to.
func followServers(ctx context.Context, cfg *config.Config, log zerolog.Logger) (stop, awaitFirstLooks func()) {
	// Not tied to ctx: calls that are still finishing share the sessions in which it looks.
	following, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var tools []*tool.Tool
	followed := map[*tool.Tool]*followedTool{}
	for _, t := range cfg.Tools {
		if _, ok := t.Driver.(*mcptool.Driver); ok {
			f := &followedTool{}
			f.firstLook, f.looked = context.WithTimeout(ctx, firstLookWithin)
			followed[t] = f
			tools = append(tools, t)
		}
	}
	var loop sync.WaitGroup
	loop.Go(func() {
		mcptool.Follow(following, tools, func(t *tool.Tool, err error) {
			f := followed[t]
			if err != nil && !f.failing && following.Err() == nil {
				log.Warn().Str("tool", t.Name).Str("error", cfg.Secrets.Scrub(err.Error())).Msg("the tool's MCP server cannot be used; it will be tried again")
			}
			f.failing = err != nil
			f.looked()
		})
	})
	stop = func() {
		cancel()
		loop.Wait()
	}
	return stop, func() {
		for _, f := range followed {
			<-f.firstLook.Done()
		}
	}
}
