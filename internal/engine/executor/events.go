package executor

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/semelhq/semel/internal/text/plainjson"

	"github.com/google/uuid"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/catalog"
	"github.com/semelhq/semel/internal/core/rules"
	"github.com/semelhq/semel/internal/core/tracing"
	"github.com/semelhq/semel/outbox"
)

// messages is what a step's outcome puts in the outbox: a CloudEvent for
// JetStream, a copy for each receiver that wants it, and the dead letters.
func (e *Executor) messages(cat *catalog.Catalog, c *rules.Outcome) ([]outbox.Message, error) {
	var messages []outbox.Message
	streams := e.config.Streams
	for _, event := range c.Events {
		message := outbox.Message{
			ID:      uuid.Must(uuid.NewV7()), // crypto/rand never fails
			Subject: streams.EventSubject(cmp.Or(event.Agent, intent.NoAgent), strings.TrimPrefix(event.Type, "semel.")),
		}
		message.Header = tracing.Fields(tracing.Unpack(event.Trace))
		body, err := e.cloudEvent(message.ID, event)
		if err != nil {
			return nil, fmt.Errorf("encoding %s for %q: %w", event.Type, event.Subject, err)
		}
		message.Body = body
		messages = append(messages, message)
		for _, receiver := range e.Receivers() {
			if receiver.Wants(event, cat) {
				message.Destination, message.Subject = receiver.Relay.Destination, receiver.Relay.Subject
				messages = append(messages, message)
			}
		}
	}
	for _, it := range c.Died {
		messages = append(messages, streams.DeadMessage(it.Agent, it.ID, it.Code(), it.Error.Message, it.Raw))
	}
	return messages, nil
}

func (e *Executor) cloudEvent(id uuid.UUID, event rules.Event) ([]byte, error) {
	envelope := struct {
		intent.Event
		Data any `json:"data"` // encoded in the same pass
	}{intent.Event{
		SpecVersion: "1.0", ID: id.String(), Source: "/semel/" + e.config.Streams.Namespace,
		Type: event.Type, Subject: event.Subject, Time: event.At, DataContentType: "application/json",
	}, event.Data}
	envelope.TraceParent, envelope.TraceState = tracing.Unpack(event.Trace)
	return plainjson.Marshal(&envelope)
}
