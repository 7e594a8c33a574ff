package api

import "net/http"

type health struct {
	Status string `json:"status"`
}

func (a *api) openRoutes() []route {
	return []route{
		get("/healthz", route{name: "health", summary: "Whether the process is alive", audience: public},
			func(*call) (health, error) { return health{"ok"}, nil }),
		get("/readyz", route{name: "readiness", summary: "Whether the executor can serve", audience: public},
			func(c *call) (health, error) {
				select {
				case <-a.Draining:
				case <-a.Stopping:
				default:
					return health{"ready"}, a.checkWorking(c.Context())
				}
				return health{}, problem(http.StatusServiceUnavailable, "unavailable", "the executor is stopping; use another")
			}),
		get("/openapi.json", route{name: "describe", summary: "This document", audience: public},
			func(*call) (any, error) { return a.document() }),
	}
}
