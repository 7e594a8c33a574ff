package outbox

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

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
	// errDisconnected is a failure that says nothing about the message.
	errDisconnected = errors.New("NATS is not connected")
	errNoAck        = fmt.Errorf("JetStream gave no answer within %s; check that a stream takes the subject, and that this user may publish to it", ackTimeout)
	errNoStream     = errors.New("no stream takes the subject; create one that does")
)

// JetStream returns a Sender that publishes messages in order and then waits
// for the stream's acks, until the broker has been silent for 2 s. Each has its
// ID as Nats-Msg-Id, so a stream drops a repeat within its duplicate window.
//
// Control characters in a header's value become spaces. A body that would pass
// the server's max_payload is cut, and marked with the header Semel-Truncated.
// An event is never cut: it goes through [Shrink], and a relay drops one that still does not fit.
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
	errs := make([]error, 0, len(msgs))
	for batch := range slices.Chunk(msgs, batchCount) {
		errs = append(errs, p.sendBatch(ctx, batch)...)
	}
	return errs
}

func (p *publisher) sendBatch(ctx context.Context, msgs []Message) []error {
	reconnects := p.conn.Stats().Reconnects
	if err := ctx.Err(); err != nil {
		return failAll(len(msgs), err)
	}
	if !p.conn.IsConnected() { // The client would buffer them, and send them at some unknown later time.
		return failAll(len(msgs), errDisconnected)
	}
	in, err := p.takeInbox()
	if err != nil {
		return failAll(len(msgs), err)
	}
	errs := make([]error, len(msgs))
	awaited := make(map[int]bool, len(msgs))
	maxPayload := int(p.conn.MaxPayload())
	for i := range msgs {
		msg, err := publishable(&msgs[i], maxPayload)
		if err != nil {
			errs[i] = err
			continue
		}
		msg.Reply = in.prefix + strconv.Itoa(in.first+i)
		errs[i] = p.conn.PublishMsg(msg)
		if errs[i] == nil {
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
			i -= in.first
			if err == nil && awaited[i] {
				delete(awaited, i)
				errs[i], silence = readAck(ack), 0
			}
		case <-watch.C:
			if !p.conn.IsConnected() || p.conn.Stats().Reconnects != reconnects {
				return errDisconnected
			}
			silence += watchEvery
			if silence >= ackTimeout {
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

// headerTruncated marks a message whose body was cut to fit the server's
// max_payload. Its value is the body's original size in bytes.
const headerTruncated = "Semel-Truncated"

// longestSubject keeps a publish within the server's line of 4,096 bytes, past
// which it closes the connection on everyone who shares it.
const longestSubject = 3072

// checkPublishable reports why no server would ever take the message.
func checkPublishable(m *Message) error {
	if len(m.Subject) > longestSubject {
		return fmt.Errorf("the subject %.80q is longer than %d bytes; shorten it", m.Subject, longestSubject)
	}
	for token := range strings.SplitSeq(m.Subject, ".") {
		if token == "" || token == "*" || token == ">" || !utf8.ValidString(token) ||
			strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' }) {
			return fmt.Errorf("%.80q is not a subject to publish to; join words with dots, with no space or wildcard", m.Subject)
		}
	}
	for name := range m.Header {
		if name == "" || strings.ContainsFunc(name, notInName) {
			return fmt.Errorf("%.80q cannot name a header; use ASCII letters, digits and hyphens", name)
		}
	}
	return nil
}

func notInName(r rune) bool {
	return r <= ' ' || r > '~' || strings.ContainsRune(`"(),/:;<=>?@[\]{}`, r)
}

// publishable returns the message as NATS takes it, in no more than maxPayload bytes.
func publishable(m *Message, maxPayload int) (*nats.Msg, error) {
	if err := checkPublishable(m); err != nil {
		return nil, err
	}
	msg := &nats.Msg{Subject: m.Subject, Data: m.Body, Header: make(nats.Header, len(m.Header)+1)}
	for name, value := range m.Header {
		msg.Header.Set(name, oneLine(value))
	}
	msg.Header.Set(jetstream.MsgIDHeader, m.ID.String())

	excess := func() int { return msg.Size() - len(msg.Subject) - maxPayload }
	if excess() <= 0 {
		return msg, nil
	}
	if isEvent(m) {
		shrunk, err := Shrink(m.Body, len(m.Body)-excess())
		if err != nil {
			return nil, err
		}
		msg.Data = shrunk
		return msg, nil
	}
	msg.Header.Set(headerTruncated, strconv.Itoa(len(m.Body)))
	keep := len(m.Body) - excess()
	if keep < 0 {
		return nil, errors.New("the header alone is larger than the server's max_payload; move it into the body")
	}
	msg.Data = m.Body[:keep]
	return msg, nil
}

// oneLine keeps a value from starting another header, or steering a terminal.
func oneLine(value string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || r == '\u2028' || r == '\u2029' {
			return ' '
		}
		return r
	}, value)
}
