package server

import (
	"context"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/semelhq/semel/internal/config"
	"github.com/semelhq/semel/internal/driver/mcptool"
)

// firstLookWithin is how long MCP servers may hold up an executor's start.
const firstLookWithin = 5 * time.Second

// followServers has each MCP tool learn its description and schema, and keep them
// fresh until stop. It returns once each has had its first look, or has had time to.
func followServers(ctx context.Context, cfg *config.Config, log zerolog.Logger) (stop func()) {
	// Not tied to ctx: a look that is cut short would retire a child that still has calls to finish.
	following, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var loops sync.WaitGroup
	var looks []context.Context
	for name, t := range cfg.Tools {
		driver, ok := t.Driver.(*mcptool.Driver)
		if !ok {
			continue
		}
		first, looked := context.WithTimeout(ctx, firstLookWithin)
		looks = append(looks, first)
		loops.Go(func() {
			defer looked()
			failing := false
			driver.Follow(following, t.Contract.Timeout, func(err error) {
				if err != nil && !failing && following.Err() == nil {
					log.Warn().Str("tool", name).Str("error", cfg.Secrets.Scrub(err.Error())).Msg("the tool's MCP server cannot be used; it will be tried again")
				}
				failing = err != nil
				looked()
			})
		})
	}
	for _, first := range looks {
		<-first.Done()
	}
	return func() {
		cancel()
		loops.Wait()
	}
}
