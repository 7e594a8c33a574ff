package server

import (
	"net/http"

	"github.com/semelhq/semel/internal/config"
	"github.com/semelhq/semel/internal/core/access"
	"github.com/semelhq/semel/internal/door/api"
	"github.com/semelhq/semel/internal/door/console"
	"github.com/semelhq/semel/internal/door/mcpdoor"
	"github.com/semelhq/semel/tool"
)

// A generation is one configuration, with the doors that are built from it. A reload replaces it whole.
type generation struct {
	config   *config.Config
	console  *console.Console
	mcp      *mcpdoor.Door
	webhooks map[string]api.Webhook
	// handler is the console, in front of the API.
	handler http.Handler
}

func (s *server) newGeneration(cfg *config.Config) (*generation, error) {
	e, log, options, pool := s.engine, s.log, s.options, s.pool
	door := mcpdoor.New(mcpdoor.Config{
		Service: e.Service, Wait: cfg.MCP.Wait, RepeatWithin: cfg.MCP.RepeatWithin, PublicURL: cfg.PublicURL, Stopping: s.stopping, Log: log,
	})
	pages, err := console.New(console.Config{
		Service: e.Service, Pool: pool, Namespace: cfg.Namespace, Links: options.Links, PublicURL: cfg.PublicURL, Ready: e.Ready(), Log: log,
		Guarantee: func(t *tool.Tool) string {
			guarantee, _ := cfg.Describe(t)
			return guarantee
		},
		Refused: s.refusals.note,
	})
	if err != nil {
		return nil, err
	}
	return &generation{config: cfg, console: pages, mcp: door, webhooks: webhooksOf(cfg), handler: pages.Before(s.api)}, nil
}

func (g *generation) close() {
	g.console.Close()
	g.config.Close()
}

// These four go by the generation that is in force when they are called.

func (s *server) config() *config.Config { return s.current.Load().config }

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.current.Load().handler.ServeHTTP(w, r)
}

func (s *server) serveMCP(w http.ResponseWriter, r *http.Request, agent access.Actor) {
	s.current.Load().mcp.Serve(w, r, agent)
}

func (s *server) webhook(name string) api.Webhook { return s.current.Load().webhooks[name] }
