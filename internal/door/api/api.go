// Package api is the HTTP door. It authenticates, reads requests strictly, and
// writes what the service answers. One table of routes drives the routing, the
// checks of parameters and the OpenAPI document.
package api

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/rs/zerolog"

	"github.com/semelhq/semel/internal/core/access"
	"github.com/semelhq/semel/internal/core/tracing"
	"github.com/semelhq/semel/internal/engine/service"
)

// Config sets up the handler.
type Config struct {
	Service *service.Service
	// Ready says why the executor cannot serve. Until it has once returned nil, /v1 answers 503.
	Ready func(context.Context) error
	// Draining is closed when the executor is told to stop. /readyz then fails, while the calls in flight finish.
	Draining <-chan struct{}
	// Stopping is closed once they have. Waits then end with the present view.
	Stopping <-chan struct{}
	// MCP serves /mcp to an agent that has shown its token. It may be nil.
	MCP func(http.ResponseWriter, *http.Request, access.Actor)
	// Metrics serves /metrics to anyone. It may be nil.
	Metrics http.Handler
	// Refused hears of each token that nobody holds. It may be nil.
	Refused func(r *http.Request, route string)
	// Webhook gives a tool's webhook, or nil if this executor has none for it. It may be nil, and if not, CountEvent must be set.
	Webhook    func(tool string) Webhook
	CountEvent func(tool, outcome string)
	Log        zerolog.Logger
}

type api struct {
	Config
	routes   []route
	document func() (*document, error)
	started  atomic.Bool
}

// New returns the handler of every route.
func New(config Config) http.Handler {
	a := &api{Config: config}
	a.routes = slices.Concat(a.intentRoutes(), a.planRoutes(), a.operatorRoutes(), a.controlRoutes(), a.workerRoutes(), a.openRoutes(), []route{a.hookRoute()})
	a.document = sync.OnceValues(func() (*document, error) { return describe(a.routes) })
	return a
}

func (a *api) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/metrics" && a.Metrics != nil {
		a.Metrics.ServeHTTP(w, r)
		return
	}
	if ctx := tracing.WithHeader(r.Context(), r.Header); ctx != r.Context() {
		r = r.WithContext(ctx)
	}
	if r.URL.Path == mcpPath && a.MCP != nil {
		a.serveMCP(w, r)
		return
	}
	c := &call{Request: r, w: w, status: http.StatusOK}
	body, err := a.serve(c)
	defer c.account.Close()
	if err != nil {
		a.fail(c, err)
		return
	}
	write(w, c.status, "application/json", body)
}

func (a *api) serve(c *call) (body []byte, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	c.route, err = a.find(c)
	if err != nil {
		return nil, err
	}
	if c.route.audience != public {
		if err := a.letIn(c); err != nil {
			return nil, err
		}
		c.wait.Stop = a.Stopping
		if err := c.readParams(); err != nil {
			return nil, err
		}
	}
	if c.route.audience != public || c.route.maxBody > 0 { // The probes and the document never wait.
		c.account = a.Service.Memory().Open(c.Context(), c.actor.Name)
	}
	return c.answer()
}

// find splits the path as it was sent. ServeMux would tidy it first, and lose the ids "/", "." and "..".
func (a *api) find(c *call) (*route, error) {
	path := cmp.Or(c.URL.RawPath, c.URL.EscapedPath())
	method := c.Method
	if method == http.MethodHead {
		method = http.MethodGet
	}
	var allowed []string
	for i := range a.routes {
		r := &a.routes[i]
		switch id, ok := match(r.path, path); {
		case ok && r.method == method:
			c.id = id
			return r, nil
		case ok:
			allowed = append(allowed, r.method)
		}
	}
	if allowed == nil {
		return nil, problem(http.StatusNotFound, "not_found", "there is no route %.200q; /openapi.json lists the routes, and an id must be percent-encoded", path)
	}
	c.w.Header().Set("Allow", strings.Join(allowed, ", "))
	return nil, problem(http.StatusMethodNotAllowed, "method_not_allowed", "this route does not take %.20s; use %s", c.Method, strings.Join(allowed, " or "))
}

// match compares an escaped path with a pattern that has at most one {segment}.
func match(pattern, path string) (id string, ok bool) {
	before, rest, open := strings.Cut(pattern, "{")
	if !open {
		return "", pattern == path
	}
	_, after, _ := strings.Cut(rest, "}")
	segment, begins := strings.CutPrefix(path, before)
	segment, ends := strings.CutSuffix(segment, after)
	if !begins || !ends || segment == "" || strings.Contains(segment, "/") {
		return "", false
	}
	id, err := url.PathUnescape(segment)
	return id, err == nil
}
