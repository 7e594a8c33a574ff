package server

import (
	"errors"
	"net/http"
	"time"

	"github.com/semelhq/semel/internal/config"
	"github.com/semelhq/semel/internal/core/access"
	"github.com/semelhq/semel/internal/door/api"
	"github.com/semelhq/semel/internal/driver/webhook"
)

// webhooksOf gives the HTTP door the tools' receivers, since a door imports no driver.
func webhooksOf(cfg *config.Config) map[string]api.Webhook {
	hooks := map[string]api.Webhook{}
	for name, receiver := range cfg.Webhooks {
		hooks[name] = func(header http.Header, body []byte) (api.Event, error) {
			event, err := receiver.Read(header, body, time.Now())
			if errors.Is(err, webhook.ErrSignature) {
				return api.Event{}, access.Refuse(access.Forbidden, "%v", err)
			}
			return api.Event(event), err
		}
	}
	return hooks
}
