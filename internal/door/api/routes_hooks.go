package api

import (
	"encoding/json"
	"errors"
	"net/http"
	"reflect"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/internal/core/access"
	"github.com/semelhq/semel/internal/core/rules"
	"github.com/semelhq/semel/internal/core/wire"
	"github.com/semelhq/semel/internal/memory"
	"github.com/semelhq/semel/tool"
)

// maxEvent bounds an event, which must be held in memory before its sender is known.
const maxEvent = 1 << 20

// A Webhook verifies and reads an event from a tool's provider. It refuses a signature
// with an [*access.Refusal], and any other error says what is wrong with the body.
type Webhook func(header http.Header, body []byte) (Event, error)

// An Event is a finding, with the key of the intent that it is about.
type Event struct {
	Key string
	tool.Answer
	// Fault says which expression could not be evaluated, if one could not.
	Fault string
}

type hookReceipt struct {
	Outcome string `json:"outcome"`
}

// hookRoute is not made by post, since its body must not be parsed before its signature has been checked.
func (a *api) hookRoute() route {
	return route{
		name: "receiveEvent", summary: "Take a signed event from a tool's provider", audience: public, maxBody: maxEvent,
		method: http.MethodPost, path: "/v1/hooks/{tool}", body: reflect.TypeFor[json.RawMessage](), answer: reflect.TypeFor[hookReceipt](),
		serve: func(c *call) (any, error) { return a.receiveEvent(c) },
	}
}

func (a *api) receiveEvent(c *call) (hookReceipt, error) {
	if err := a.checkStarted(c.Context()); err != nil {
		return hookReceipt{}, err
	}
	var read Webhook
	if a.Webhook != nil {
		read = a.Webhook(c.id)
	}
	if read == nil {
		return hookReceipt{}, a.lacksWebhook(c)
	}
	event, err := readEvent(c, read)
	if err != nil {
		a.CountEvent(c.id, wire.EventRefused)
		return hookReceipt{}, err
	}
	isKnown, err := a.Service.Hook(c.Context(), rules.Hook{Tool: c.id, Key: event.Key, Answer: event.Answer})
	if err != nil {
		return hookReceipt{}, err
	}
	outcome := wire.EventApplied
	switch {
	case !isKnown:
		outcome = wire.EventUnmatched
	case event.Finding == classifier.Inconclusive:
		outcome = wire.EventInconclusive
	}
	if isKnown && event.Fault != "" {
		a.Log.Warn().Str("tool", c.id).Str("cause", event.Fault).Msg("an event about an intent could not be read, so it settles nothing")
	}
	a.CountEvent(c.id, outcome)
	return hookReceipt{outcome}, nil
}

func readEvent(c *call, read Webhook) (Event, error) {
	body, err := c.body()
	if err != nil {
		return Event{}, err
	}
	event, err := read(c.Header, body)
	c.account.Release(memory.Decoding)
	switch _, isRefused := errors.AsType[*access.Refusal](err); {
	case isRefused:
		return event, problem(http.StatusUnauthorized, "unauthorized", "%v", err)
	case err != nil:
		return event, unreadable("%v", err)
	}
	return event, nil
}

// lacksWebhook asks for the event again if another executor could take it, as during a rollout.
func (a *api) lacksWebhook(c *call) error {
	switch elsewhere, err := a.Service.FleetHasWebhook(c.Context(), c.id); {
	case err != nil:
		return err
	case elsewhere:
		return problem(http.StatusServiceUnavailable, "unavailable", "only other executors have the webhook of %.200q; send the event again, or to one of them", c.id)
	}
	return problem(http.StatusNotFound, "not_found", "no tool %.200q has a webhook; check the name, or declare webhook in the tool", c.id)
}
