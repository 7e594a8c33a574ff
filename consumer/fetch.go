package consumer

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/semelhq/semel/intent"
)

const (
	// tickEvery is how often the connection and the clocks are looked at.
	tickEvery = 100 * time.Millisecond
	// spareFrames is room for the server's control frames, beside a window of messages.
	spareFrames = 64
	// doneWithin bounds the wait for admission when stopping, and flushWithin each wait for the server.
	doneWithin  = 3 * time.Second
	flushWithin = time.Second
)

// A fetcher is the state of one Run. Only that goroutine touches it.
//
// It makes its pull requests over core NATS. The jetstream package takes an
// empty message with a Status header for a control frame, and so any agent
// could stall it. Here a message is whatever has an ack subject.
type fetcher struct {
	*Consumer
	window
	pulls
	order

	sub        *nats.Subscription
	frames     chan *nats.Msg
	unreadable chan letter
}

func newFetcher(c *Consumer) (*fetcher, error) {
	conn := c.config.Conn
	f := &fetcher{
		Consumer: c,
		window:   window{held: map[*delivery]struct{}{}, finished: make(signal, 1), reconnects: conn.Stats().Reconnects},
		pulls:    pulls{inbox: conn.NewInbox() + "."},
		order:    order{look: make(chan look, 1), looked: make(chan look, 1)},
		frames:   make(chan *nats.Msg, 2*c.config.Window+spareFrames),
		// Each letter holds a place in the window, so sending one never blocks.
		unreadable: make(chan letter, c.config.Window),
	}
	sub, err := conn.ChanSubscribe(f.inbox+"*", f.frames)
	if err != nil {
		return nil, fmt.Errorf("subscribing for intents: %w", err)
	}
	f.sub = sub
	return f, nil
}

func (f *fetcher) fetch(ctx context.Context, stop <-chan struct{}) error {
	tick := time.NewTicker(tickEvery)
	defer tick.Stop()
	again := time.NewTimer(time.Hour)
	defer again.Stop()
	for {
		select {
		case <-stop:
			return nil
		default:
		}
		f.askForFloor()
		if wait := f.pull(); wait > 0 {
			again.Reset(wait)
		}
		select {
		case msg := <-f.frames:
			f.receive(ctx, msg)
		case <-f.finished:
			f.answerFinished(retryAfter)
		case found := <-f.looked:
			f.takeFloor(ctx, found)
		case now := <-tick.C:
			if f.config.Conn.IsClosed() {
				return fmt.Errorf("consuming intents: %w", nats.ErrConnectionClosed)
			}
			f.recentFailures = 0
			f.extend(now)
			f.giveUpPull(now)
		case <-again.C:
		case <-f.ensured:
		case <-stop:
		}
	}
}

func isDelivery(msg *nats.Msg) bool { return strings.HasPrefix(msg.Reply, "$JS.ACK.") }

func (f *fetcher) receive(ctx context.Context, msg *nats.Msg) {
	if !isDelivery(msg) {
		f.control(msg)
		return
	}
	f.count(msg)
	if f.inWindow() >= f.config.Window { // The message answers a pull that was given up, and there is no room for it.
		f.answer(msg.Reply, nak(retryAfter))
		return
	}
	d, done := f.hold(msg)
	f.extendRun(d.sequence)
	m, err := f.config.Streams.read(msg)
	if token := msg.Header.Get(intent.HeaderReceipt); tokenPattern.MatchString(token) {
		m.Receipt = f.config.Streams.ReceiptSubject(m.Agent, token)
	}
	if err == nil {
		f.admitInOrder(ctx, waiter{delivery: d, message: m, done: done})
		return
	}
	dead, err := newDeadLetter(msg, m, err)
	if err != nil {
		done(err)
		return
	}
	f.unreadable <- letter{dead, m, done}
}

// read parses a delivery. Even with an error, the Agent is set.
func (s Streams) read(msg *nats.Msg) (m Message, err error) {
	agent, ok := strings.CutPrefix(msg.Subject, s.IntentSubject(""))
	if !ok || strings.Contains(agent, ".") {
		return Message{Agent: intent.NoAgent}, fmt.Errorf("the subject %.200q names no agent; publish to %s", msg.Subject, s.IntentSubject("AGENT"))
	}
	if err := intent.CheckAgent(agent); err != nil {
		return Message{Agent: intent.NoAgent}, fmt.Errorf("in the subject, %w", err)
	}
	m = Message{Agent: agent, Header: msg.Header}
	if meta, err := msg.Metadata(); err == nil {
		m.SentAt = meta.Timestamp
	}
	// The client leaves out a header that it cannot decode, and still counts its bytes.
	if msg.Header == nil && msg.Size() > len(msg.Subject)+len(msg.Reply)+len(msg.Data) {
		return m, errors.New(`the header cannot be read; send none, or "NATS/1.0" and then lines of "Name: value"`)
	}
	m.Submission, err = intent.Parse(msg.Data)
	return m, err
}

// finish leaves no message to wait out its ack timer.
func (f *fetcher) finish() {
	// The pull must be gone first, or what is handed back would return to it.
	f.unsubscribe()
	for len(f.frames) > 0 {
		if msg := <-f.frames; isDelivery(msg) {
			f.answer(msg.Reply, nak(0))
		}
	}
	for len(f.waiting) > 0 {
		f.handBackLast(0)
	}
	limit := time.NewTimer(doneWithin)
	defer limit.Stop()
	for waiting := true; waiting && len(f.held) > 0; {
		select {
		case <-f.finished:
		case <-limit.C:
			waiting = false
		}
		f.answerFinished(0)
	}
	for d := range f.held {
		if !d.stale {
			f.answer(d.reply, nak(0))
		}
	}
	if f.config.Conn.IsConnected() {
		if err := f.config.Conn.FlushTimeout(flushWithin); err != nil {
			f.config.Log.Warn().Err(err).Msg("the last acks may not have reached NATS, which will then deliver their intents again")
		}
	}
}

// unsubscribe ends the subscription, after taking in what is already on its way.
func (f *fetcher) unsubscribe() {
	// Draining starts a goroutine that waits for the server, so the server must first prove to be there.
	if conn := f.config.Conn; conn.IsConnected() && conn.FlushTimeout(flushWithin) == nil {
		closed := f.sub.StatusChanged(nats.SubscriptionClosed)
		if f.sub.Drain() == nil {
			select {
			case <-closed:
				return
			case <-time.After(flushWithin):
			}
		}
	}
	_ = f.sub.Unsubscribe() // it fails only if the subscription has ended
}
