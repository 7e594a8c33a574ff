package api

import (
	"context"
	"crypto/sha256"
	"net/http"
	"strings"

	"github.com/semelhq/semel/internal/engine/service"
)

func (a *api) checkReady(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, readyWithin)
	defer cancel()
	if err := a.ready(ctx); err != nil {
		a.log.Debug().Err(err).Msg("not ready")
		return problem(http.StatusServiceUnavailable, "unavailable", "the executor is starting, or cannot reach its database; send the same request again")
	}
	a.started.Store(true)
	return nil
}

func (a *api) letIn(c *call) error {
	if !a.started.Load() {
		if err := a.checkReady(c.Context()); err != nil {
			return err
		}
	}
	return a.authorize(c)
}

// authorize comes before the body is read, so that only those who may use a route can make it work.
func (a *api) authorize(c *call) error {
	scheme, token, _ := strings.Cut(c.Header.Get("Authorization"), " ")
	if token = strings.TrimSpace(token); !strings.EqualFold(scheme, "Bearer") || token == "" {
		return problem(http.StatusUnauthorized, "unauthorized", "a token is needed; send the header Authorization: Bearer TOKEN")
	}
	var known bool
	switch c.actor, known = a.callers[sha256.Sum256([]byte(token))]; {
	case !known:
		return problem(http.StatusUnauthorized, "unauthorized", "no agent or operator has this token; use one from the executor's configuration")
	case c.route.access == agents:
		return service.CheckAgent(c.actor)
	case c.route.access == operators:
		return service.CheckOperator(c.actor)
	}
	return nil
}
