package intake

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/semelhq/semel/consumer"
	"github.com/semelhq/semel/intent"
)

const (
	// tokenPrefix and a row's id make its token, so a receipt counts whichever
	// copy it answers, and however late it comes.
	tokenPrefix = "row"
	// maxAgents bounds the subscriptions that are kept from one batch to the next.
	maxAgents = 1024
)

// A Broker is the [Door] from another database: JetStream takes the rows, and
// only receipts confirm them. It serves one relay.
type Broker struct {
	conn    *nats.Conn
	streams consumer.Streams
	refused zerolog.Logger
	// receipts are by agent, so that the relay needs no right beyond its agents' subjects.
	receipts map[string]*nats.Subscription
}

// NewBroker returns a door whose subscriptions last as long as the connection.
func NewBroker(conn *nats.Conn, namespace string, log zerolog.Logger) *Broker {
	return &Broker{
		conn: conn, streams: consumer.Streams{Namespace: namespace}, receipts: map[string]*nats.Subscription{},
		refused: log.Sample(&zerolog.BurstSampler{Burst: 10, Period: 30 * time.Second}),
	}
}

// Open implements [Door]. No row is claimed during an outage, because each claim doubles the row's lease.
func (b *Broker) Open() error {
	if !b.conn.IsConnected() {
		return errors.New("NATS is not connected")
	}
	return nil
}

// Send implements [Door]. It asks for no ack, which would confirm nothing.
func (b *Broker) Send(_ context.Context, rows []Row, confirm func(uuid.UUID)) (first error) {
	if len(b.receipts) > maxAgents {
		for _, sub := range b.receipts {
			_ = sub.Unsubscribe() // it fails only on a closed connection
		}
		clear(b.receipts)
	}
	for _, row := range rows {
		if err := b.publish(row, confirm); err != nil {
			first = cmp.Or(first, fmt.Errorf("publishing the row %s: %w", row.ID, err))
		}
	}
	return first
}

func (b *Broker) publish(row Row, confirm func(uuid.UUID)) error {
	agent := row.Agent
	if intent.CheckAgent(agent) != nil { // The row was inserted without publish. Under this subject it becomes a dead letter.
		agent = intent.NoAgent
	}
	if b.receipts[agent] == nil {
		sub, err := b.conn.Subscribe(b.streams.ReceiptSubject(agent, "*"), func(msg *nats.Msg) { b.hear(agent, msg, confirm) })
		if err != nil {
			return err
		}
		b.receipts[agent] = sub
	}
	token := fmt.Sprintf("%s%x", tokenPrefix, row.ID[:])
	return b.conn.PublishMsg(&nats.Msg{Subject: b.streams.IntentSubject(agent), Header: nats.Header{intent.HeaderReceipt: {token}}, Data: row.Body})
}

func (b *Broker) hear(agent string, msg *nats.Msg, confirm func(uuid.UUID)) {
	var receipt intent.Receipt
	id, err := uuid.Parse(strings.TrimPrefix(msg.Subject, b.streams.ReceiptSubject(agent, tokenPrefix)))
	if err != nil || json.Unmarshal(msg.Data, &receipt) != nil || receipt == (intent.Receipt{}) {
		return // The message answers another sender, or is not a receipt.
	}
	if receipt.Conflict != nil {
		b.refused.Warn().Str("agent", agent).Str("id", receipt.Conflict.ID).Msg("a row's id already stands for something else, so nothing was done")
	} else if receipt.Unreadable != "" { // the reason may quote the row
		b.refused.Warn().Str("agent", agent).Msg("an unreadable row became a dead letter; `semel dead list` says why")
	}
	confirm(id)
}
