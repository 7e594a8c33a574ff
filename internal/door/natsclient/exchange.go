// Package natsclient is an agent's side of the NATS door. It sends a submission
// until a receipt shows that it is recorded, and follows the agent's events.
package natsclient

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/nats-io/nats.go"

	"github.com/semelhq/semel/consumer"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/tracing"
)

// A Goal is what a caller waits for.
type Goal bool

// The goals.
const (
	UntilRecorded Goal = false
	UntilAtRest   Goal = true
)

// A Client is one agent's side of a connection. It is safe for concurrent use.
type Client struct {
	conn    *nats.Conn
	agent   string
	streams consumer.Streams
	waiters eventWaiters
}

// New returns a client. The caller has checked the agent's name and the namespace.
func New(conn *nats.Conn, agent, namespace string) Client {
	streams := consumer.Streams{Namespace: namespace}
	return Client{conn: conn, agent: agent, streams: streams, waiters: eventWaiters{conn: conn, subject: streams.EventSubject(agent, ">")}}
}

var (
	errNoReceipt = errors.New("no executor has answered; check that one runs in this namespace")
	errNoStream  = errors.New("no stream takes the subject; start an executor in this namespace, which makes it")
)

// An exchange is one call: copies of one message out, and receipts and events back.
type exchange struct {
	*Client
	id      string
	message *nats.Msg
	// resend fires when the next copy is due. The gap comes from quick if the last copy
	// surely missed the stream. Otherwise it comes from slow, since each copy is stored.
	resend      *time.Timer
	quick, slow backoff.BackOff
	// earlierError is the connection's last error from before this exchange.
	earlierError error
	// whyNoReceipt is the likeliest reason why no receipt has come.
	whyNoReceipt error

	// answer is empty until a receipt has shown that the id is this submission's.
	answer Answer
}

// Submit sends copies of a submission until the goal is reached. Even with an
// error, it returns the last answer that it heard.
func (c *Client) Submit(ctx context.Context, submission intent.Submission, goal Goal) (Answer, error) {
	gaps := func(first, longest time.Duration) backoff.BackOff {
		return backoff.NewExponentialBackOff(backoff.WithInitialInterval(first), backoff.WithMaxInterval(longest),
			backoff.WithMultiplier(2), backoff.WithRandomizationFactor(0.2), backoff.WithMaxElapsedTime(0))
	}
	x := &exchange{
		Client: c, id: submission.ID(), earlierError: c.conn.LastError(), whyNoReceipt: errNoReceipt,
		resend: time.NewTimer(0), quick: gaps(100*time.Millisecond, 2*time.Second), slow: gaps(time.Second, 30*time.Second),
		message: &nats.Msg{
			Subject: c.streams.IntentSubject(c.agent), Reply: c.conn.NewInbox(), Data: submission.Raw,
			Header: nats.Header{intent.HeaderReceipt: {rand.Text()}},
		},
	}
	for name, value := range tracing.Fields(tracing.Of(ctx)) {
		x.message.Header.Set(name, value)
	}
	defer x.resend.Stop()
	err := x.run(ctx, goal)
	return x.answer, err
}

func (x *exchange) run(ctx context.Context, goal Goal) error {
	replies := make(chan *nats.Msg, 16) // If a reply is dropped, the next copy gets another.
	for _, subject := range []string{x.streams.ReceiptSubject(x.agent, x.message.Header.Get(intent.HeaderReceipt)), x.message.Reply} {
		sub, err := x.conn.ChanSubscribe(subject, replies)
		if err != nil {
			return x.stopped(err)
		}
		defer func() { _ = sub.Unsubscribe() }() // it fails only on a closed connection
	}
	waiter := new(eventWaiter) // This one is not subscribed, so its channels never deliver.
	if goal == UntilAtRest {
		var err error
		waiter, err = x.waiters.add(x.id)
		if err != nil {
			return x.stopped(err)
		}
		defer x.waiters.remove(x.id, waiter)
	}

	// Events stay with the waiter until the first receipt: they may answer another submission under this id.
	var views chan Answer
	var cases chan struct{}
	for !x.answer.known() || goal == UntilAtRest && !x.answer.atRest() {
		if x.answer.known() {
			views, cases = waiter.views, waiter.cases
		}
		var err error
		select {
		case <-x.resend.C:
			err = x.send()
		case msg := <-replies:
			if msg.Subject == x.message.Reply {
				x.readAck(msg)
			} else {
				err = x.readReceipt(msg)
			}
		case view := <-views:
			if view.version() > x.answer.version() {
				x.answer.advance(view)
			}
		case <-cases: // a case's event carries no view
			x.resend.Reset(0)
		case <-ctx.Done():
			err = x.stopped(ctx.Err())
			if !x.answer.known() {
				err = fmt.Errorf("%w (%s)", err, x.whyNoReceipt.Error())
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (x *exchange) send() error {
	if err := x.forbidden(); err != nil {
		return x.stopped(err)
	}
	// The connection would keep every copy while it is away, and send them all later.
	err := nats.ErrDisconnected
	if !x.conn.IsReconnecting() {
		err = x.conn.PublishMsg(x.message)
	}
	switch {
	case err == nil:
		x.whyNoReceipt = errNoReceipt
		x.resend.Reset(x.slow.NextBackOff())
	case errors.Is(err, nats.ErrMaxPayload):
		return fmt.Errorf("%q is larger than the server's max_payload of %d bytes; raise that, or send less: %w", x.id, x.conn.MaxPayload(), err)
	case errors.Is(err, nats.ErrConnectionClosed), errors.Is(err, nats.ErrHeadersNotSupported):
		return x.stopped(err)
	default:
		x.notStored(err)
	}
	return nil
}

// forbidden returns the server's refusal of this agent's subjects, which NATS reports to no caller.
func (x *exchange) forbidden() error {
	err := x.conn.LastError()
	if !errors.Is(err, nats.ErrPermissionViolation) || errors.Is(err, x.earlierError) {
		return nil
	}
	receipts := x.streams.ReceiptSubject(x.agent, "")
	if !strings.Contains(err.Error(), `"`+x.message.Subject+`"`) && !strings.Contains(err.Error(), `"`+receipts) {
		return nil
	}
	return fmt.Errorf("%w; let this user publish to %s and subscribe to %s*", err, x.message.Subject, receipts)
}

// readAck looks only for bad news, since an ack does not mean that the intent was recorded.
func (x *exchange) readAck(msg *nats.Msg) {
	var ack struct{ Error *struct{ Description string } }
	if len(msg.Data) == 0 && msg.Header.Get("Status") == "503" {
		x.notStored(errNoStream)
	} else if json.Unmarshal(msg.Data, &ack) == nil && ack.Error != nil {
		x.notStored(fmt.Errorf("JetStream refused it: %s", ack.Error.Description))
	}
}

func (x *exchange) notStored(why error) {
	x.whyNoReceipt = why
	x.slow.Reset()
	x.resend.Reset(x.quick.NextBackOff())
}

func (x *exchange) readReceipt(msg *nats.Msg) error {
	var receipt intent.Receipt
	_ = json.Unmarshal(msg.Data, &receipt) // A message that is not a receipt leaves it empty.
	switch view := (Answer{receipt.Intent, receipt.Plan}); {
	case receipt.Conflict != nil:
		return receipt.Conflict
	case receipt.Unreadable != "":
		return fmt.Errorf("an executor could not read %q, and made a dead letter of it: %s", x.id, receipt.Unreadable)
	case !x.answer.known():
		x.answer = view
	case view.known() && view.version() >= x.answer.version(): // A plan's steps can change while its version does not.
		x.answer.advance(view)
	}
	return nil
}

// stopped says how far the exchange had come.
func (x *exchange) stopped(cause error) error {
	if x.answer.known() {
		return fmt.Errorf("%q is recorded and goes on, but the wait for it ended: %w", x.id, cause)
	}
	return fmt.Errorf("%q may or may not be recorded, so send it again under the same id: %w", x.id, cause)
}
