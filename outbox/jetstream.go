package outbox

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// ackTimeout is how long the broker may stay silent. It restarts at each
	// answer, so a slow disk that makes progress is waited for.
	ackTimeout = 2 * time.Second
	// watchEvery is how soon a lost connection ends the wait.
	watchEvery = 100 * time.Millisecond
	// idleInboxes are kept for the next send: one for each loop of a relay.
	idleInboxes = 2
)

var (
	// errAway is a failure that says nothing about the message.
	errAway     = errors.New("NATS is not connected")
	errNoAck    = fmt.Errorf("JetStream gave no answer within %s; check that a stream takes the subject, and that this user may publish to it", ackTimeout)
	errNoStream = errors.New("no stream takes the subject; create one that does")
)

// JetStream returns a Sender that publishes messages in order and then waits
// for the stream's acks, until the broker has been silent for 2 s. Each has its
// ID as Nats-Msg-Id, so a stream drops a repeat within its duplicate window.
//
// Control characters in a header's value become spaces. A body that would pass
// the server's max_payload is cut, and marked with [HeaderTruncated].
func JetStream(js jetstream.JetStream) Sender {
	// The asynchronous publisher of js is not used: unless its owner set a
	// timeout it keeps unanswered messages for ever, and its goroutines last as
	// long as the connection.
	p := &publisher{conn: js.Conn(), idle: make(chan *inbox, idleInboxes)}
	return p.send
}

type publisher struct {
	conn *nats.Conn
	idle chan *inbox
}

// An inbox receives the acks of one send at a time.
type inbox struct {
	prefix string
	sub    *nats.Subscription
	acks   chan *nats.Msg
	// first numbers this send's first message. No number is used twice, so an
	// answer that comes late cannot pass for that of a later message.
	first int
}

func (p *publisher) send(ctx context.Context, msgs []Message) []error {
	errs := make([]error, len(msgs))
	for at := 0; at < len(msgs); at += batchCount {
		end := min(at+batchCount, len(msgs))
		copy(errs[at:], p.sendBatch(ctx, msgs[at:end]))
	}
	return errs
}

func (p *publisher) sendBatch(ctx context.Context, msgs []Message) []error {
	reconnects := p.conn.Stats().Reconnects
	if err := ctx.Err(); err != nil {
		return failAll(len(msgs), err)
	}
	if !p.conn.IsConnected() { // or the client would buffer them, and send them who knows when
		return failAll(len(msgs), errAway)
	}
	in, err := p.takeInbox()
	if err != nil {
		return failAll(len(msgs), err)
	}
	errs := make([]error, len(msgs))
	awaited := make(map[int]bool, len(msgs))
	maxPayload := int(p.conn.MaxPayload())
	for i := range msgs {
		var msg *nats.Msg
		if msg, errs[i] = publishable(&msgs[i], maxPayload); errs[i] != nil {
			continue
		}
		msg.Reply = in.prefix + strconv.Itoa(in.first+i)
		if errs[i] = p.conn.PublishMsg(msg); errs[i] == nil {
			awaited[i] = true
		}
	}
	err = p.await(ctx, in, reconnects, awaited, errs)
	for i := range awaited {
		errs[i] = err
	}
	in.first += len(msgs)
	// Late answers would take the room of the next send's.
	if err != nil || !p.keepInbox(in) {
		_ = in.sub.Unsubscribe() // it fails only on a closed connection, which has no subscriptions
	}
	return errs
}

// await moves messages from awaited to errs as they are answered, and returns why it gave up on the rest.
func (p *publisher) await(ctx context.Context, in *inbox, reconnects uint64, awaited map[int]bool, errs []error) error {
	watch := time.NewTicker(watchEvery)
	defer watch.Stop()
	for silence := time.Duration(0); len(awaited) > 0; {
		select {
		case ack := <-in.acks:
			i, err := strconv.Atoi(strings.TrimPrefix(ack.Subject, in.prefix))
			if i -= in.first; err == nil && awaited[i] {
				delete(awaited, i)
				errs[i], silence = readAck(ack), 0
			}
		case <-watch.C:
			if !p.conn.IsConnected() || p.conn.Stats().Reconnects != reconnects {
				return errAway
			}
			if silence += watchEvery; silence >= ackTimeout {
				return errNoAck
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func readAck(msg *nats.Msg) error {
	if len(msg.Data) == 0 && msg.Header.Get("Status") == "503" {
		return errNoStream
	}
	var ack struct {
		Stream string              `json:"stream"`
		Error  *jetstream.APIError `json:"error"`
	}
	switch err := json.Unmarshal(msg.Data, &ack); {
	case ack.Error != nil:
		return ack.Error
	case err != nil || ack.Stream == "":
		return jetstream.ErrInvalidJSAck
	}
	return nil
}

func (p *publisher) takeInbox() (in *inbox, err error) {
	select {
	case in = <-p.idle:
		return in, nil
	default:
	}
	in = &inbox{prefix: p.conn.NewInbox() + ".", acks: make(chan *nats.Msg, 2*batchCount)}
	in.sub, err = p.conn.ChanSubscribe(in.prefix+"*", in.acks)
	return in, err
}

func (p *publisher) keepInbox(in *inbox) bool {
	select {
	case p.idle <- in:
		return true
	default:
		return false
	}
}
