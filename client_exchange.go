package semel

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/nats-io/nats.go"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/tracing"
)

// An exchangeGoal is what a caller waits for.
type exchangeGoal bool

const (
	untilRecorded exchangeGoal = false
	untilAtRest   exchangeGoal = true
)

var (
	errNoReceipt = errors.New("no executor has answered; check that one runs in this namespace")
	errNoStream  = errors.New("no stream takes the subject; start an executor in this namespace, which makes it")
)

// An exchange is one call: copies of one message out, and receipts and events back.
type exchange struct {
	*Client
	id      string
	message *nats.Msg
	// again is when the next copy goes. Its gaps come from quick after a copy that
	// surely did not reach the stream, and else from slow, since each adds a message.
	again       *time.Timer
	quick, slow backoff.BackOff
	// earlierFault is the connection's last error from before this exchange.
	earlierFault error
	// silence is the likeliest reason why no receipt has come.
	silence error

	// answer is empty until a receipt has shown that the id is this submission's.
	answer exchangeView
}

func submitUntil[S intent.Intent | intent.Plan](ctx context.Context, c *Client, value S, goal exchangeGoal) (exchangeView, error) {
	submission, err := encodeSubmission(value)
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return exchangeView{}, err
	}
	gaps := func(first, longest time.Duration) backoff.BackOff {
		return backoff.NewExponentialBackOff(backoff.WithInitialInterval(first), backoff.WithMaxInterval(longest),
			backoff.WithMultiplier(2), backoff.WithRandomizationFactor(0.2), backoff.WithMaxElapsedTime(0))
	}
	x := &exchange{
		Client: c, id: submission.ID(), earlierFault: c.conn.LastError(), silence: errNoReceipt,
		again: time.NewTimer(0), quick: gaps(100*time.Millisecond, 2*time.Second), slow: gaps(time.Second, 30*time.Second),
		message: &nats.Msg{
			Subject: c.streams.IntentSubject(c.agent), Reply: c.conn.NewInbox(), Data: submission.Raw,
			Header: nats.Header{intent.HeaderReceipt: {rand.Text()}},
		},
	}
	for name, value := range tracing.Fields(tracing.Of(ctx)) {
		x.message.Header.Set(name, value)
	}
	defer x.again.Stop()
	err = x.run(ctx, goal)
	return x.answer, err
}

func (x *exchange) run(ctx context.Context, goal exchangeGoal) error {
	replies := make(chan *nats.Msg, 16) // what overflows is made up for by the next copy
	for _, subject := range []string{x.streams.ReceiptSubject(x.agent, x.message.Header.Get(intent.HeaderReceipt)), x.message.Reply} {
		sub, err := x.conn.ChanSubscribe(subject, replies)
		if err != nil {
			return x.stopped(err)
		}
		defer func() { _ = sub.Unsubscribe() }() // it fails only on a closed connection
	}
	waiter := new(eventWaiter) // hears nothing
	if goal == untilAtRest {
		var err error
		if waiter, err = x.waiters.add(x.id); err != nil {
			return x.stopped(err)
		}
		defer x.waiters.remove(x.id, waiter)
	}

	// Events stay with the waiter until the first receipt: they may answer another submission under this id.
	var news chan exchangeView
	var cases chan struct{}
	for !x.answer.known() || goal == untilAtRest && !x.answer.atRest() {
		if x.answer.known() {
			news, cases = waiter.news, waiter.cases
		}
		var err error
		select {
		case <-x.again.C:
			err = x.send()
		case msg := <-replies:
			if msg.Subject == x.message.Reply {
				x.readAck(msg)
			} else {
				err = x.readReceipt(msg)
			}
		case view := <-news:
			if view.version() > x.answer.version() {
				x.answer.advance(view)
			}
		case <-cases: // a case's event carries no view
			x.again.Reset(0)
		case <-ctx.Done():
			if err = x.stopped(ctx.Err()); !x.answer.known() {
				err = fmt.Errorf("%w (%s)", err, x.silence.Error())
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
		x.silence = errNoReceipt
		x.again.Reset(x.slow.NextBackOff())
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
	if !errors.Is(err, nats.ErrPermissionViolation) || errors.Is(err, x.earlierFault) {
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
	x.silence = why
	x.slow.Reset()
	x.again.Reset(x.quick.NextBackOff())
}

func (x *exchange) readReceipt(msg *nats.Msg) error {
	var receipt intent.Receipt
	_ = json.Unmarshal(msg.Data, &receipt) // what is no receipt leaves it empty
	switch view := (exchangeView{receipt.Intent, receipt.Plan}); {
	case receipt.Conflict != nil:
		return receipt.Conflict
	case receipt.Unreadable != "":
		return fmt.Errorf("an executor could not read %q, and made a dead letter of it: %s", x.id, receipt.Unreadable)
	case !x.answer.known():
		x.answer = view
	case view.known() && view.version() >= x.answer.version(): // a plan's steps move while its version stands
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
