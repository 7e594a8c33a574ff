// Package consumer brings intents from JetStream to admission, and acks each
// only once admission has committed.
//
// It owns a namespace's streams, and the dead_letters table, where messages
// that cannot be read are kept.
package consumer

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/outbox"
)

const (
	defaultWindow = 256
	// ensureEvery is how soon a stream that was deleted is missed.
	ensureEvery = 2 * time.Second
	// ensureWithin outlasts the election of a new stream's leader.
	ensureWithin = 5 * time.Second
	// remakeAfter lets the server finish deleting a stream. It reports one missing
	// before it has removed the files, and a stream that is made in between
	// under the same name never acks a publish.
	remakeAfter = 500 * time.Millisecond
	// limitEvery is how soon streams that an older executor has made again get their ages and sizes.
	limitEvery = time.Minute
	// logEvery is the least time between two reports of one kind of trouble.
	logEvery = 30 * time.Second
)

// A Message is a readable intent or plan.
type Message struct {
	// Agent is the last token of the subject, which is the only proof of who sent it.
	Agent      string
	Submission intent.Submission
	Header     nats.Header
	// SentAt is when the message entered its queue, by the clock of the server that holds that.
	SentAt time.Time
	// Receipt is the subject on which the sender awaits an [intent.Receipt], if any.
	Receipt string
}

// Config sets up a [Consumer]. Conn, Streams, Pool and Admit are required.
type Config struct {
	// Conn should reconnect without limit. The consumer does not close it.
	Conn    *nats.Conn
	Streams Streams
	// Pool reaches the schema that is named after the namespace, for dead letters.
	Pool *pgxpool.Pool

	// Admit begins to record a message, and must not block. It is called from
	// one goroutine, in the stream's order, redeliveries and InOrder aside. A message may
	// come more than once.
	//
	// It calls done, then or later and from any goroutine: with nil once the
	// message is committed, which acks it, or with an error, which has it
	// delivered again after a second. done never blocks, and only its first
	// call counts. ctx outlasts that of Run while Run waits for done.
	Admit func(ctx context.Context, m Message, done func(error))
	// Committed, if set, gets the outbox messages of new dead letters. It is
	// meant for [outbox.Relay.Committed].
	Committed func([]outbox.Message)
	// Unreadable, if set, hears of each message that could not be read, once its
	// dead letter has committed. The message has no Submission. It must not block.
	Unreadable func(m Message, reason string)

	// Window is the most messages that are fetched and not yet done. The
	// default is 256. They are also held to 16 MiB, or to twice the server's
	// max_payload if that is more.
	Window int
	// Room, if set, is the most messages to ask for now, so that a busy executor
	// leaves work to idle ones. It must not block. After a second with no room one
	// full batch is fetched anyway, so that intents are still recorded when
	// every executor is busy.
	Room func() int
	// Stalled, if set, says that room comes free too slowly to be waited for. While
	// it does, a backlog in the stream is fetched whatever Room says. It must not block.
	Stalled func() bool

	// InOrder, if set, picks the messages whose order holds across consumers too. Such a message goes to
	// Admit only once all before it in the stream are acked, or have gone to Admit here. Other messages may pass it.
	// It waits until nothing before it has been acked for 20 s in which the database answered. Up to
	// four times Window may wait, beside the window. HasOrder must be set with it, and says whether it may pick any now.
	// Neither may block.
	InOrder  func(Message) bool
	HasOrder func() bool

	Log zerolog.Logger
}

// A Consumer is one executor's share of the stream of intents.
type Consumer struct {
	config Config
	// Each kind of trouble has its own allowance, so that none hides another.
	brokerLog, streamsLog, admitLog, unreadableLog, orderLog zerolog.Logger

	// settings are the durable consumer's, or nil while it is unfit to fetch from.
	settings            atomic.Pointer[jetstream.ConsumerConfig]
	ensureSoon, ensured signal
	// otherLedger and ahead are what the last check of the streams found.
	otherLedger, ahead atomic.Bool
	// limitedAt is when limitCopies last ran. Only keepStreams touches it.
	limitedAt time.Time
}

// New returns a consumer, which does nothing until [Consumer.Run].
func New(config Config) *Consumer {
	if config.Window <= 0 {
		config.Window = defaultWindow
	}
	sampled := func() zerolog.Logger { return config.Log.Sample(&zerolog.BurstSampler{Burst: 1, Period: logEvery}) }
	return &Consumer{
		config: config, limitedAt: time.Now(),
		brokerLog: sampled(), streamsLog: sampled(), admitLog: sampled(), unreadableLog: sampled(), orderLog: sampled(),
		ensureSoon: make(signal, 1), ensured: make(signal, 1),
	}
}

// Run consumes until ctx ends, and then returns nil. It outlasts outages of
// NATS and PostgreSQL, and checks the streams at once and every 2 s, making
// what is missing unless they are only verified. It fails only if the Config is
// incomplete or the connection is closed for good.
//
// When it stops it hands back what it has not passed to Admit, waits up to 3 s
// for the calls of done that it is owed, and hands back the rest.
func (c *Consumer) Run(ctx context.Context) error {
	if c.config.Conn == nil || c.config.Pool == nil || c.config.Admit == nil {
		return errors.New("the consumer's Config lacks Conn, Pool or Admit; set all three")
	}
	if err := c.config.Streams.checkNamespace(); err != nil {
		return err
	}
	js, err := jetstream.New(c.config.Conn)
	if err != nil {
		return err
	}
	f, err := newFetcher(c)
	if err != nil {
		return err
	}

	var loops sync.WaitGroup
	defer loops.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	work, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer abandon()
	loops.Go(func() { c.keepStreams(ctx, js) })
	looks, answers := f.look, f.looked // The fetcher writes those fields again when it forgets the order.
	loops.Go(func() { c.answerLooks(ctx, js, looks, answers) })
	loops.Go(func() { c.keepStoringDeadLetters(work, f.unreadable) })

	err = f.fetch(work, ctx.Done())
	f.finish()
	return err
}

// Fault is [ErrOtherLedger] or [ErrAhead] while that keeps intents from being
// recorded, and otherwise nil. An outage is no fault. The log has the details.
func (c *Consumer) Fault() error {
	switch {
	case c.otherLedger.Load():
		return ErrOtherLedger
	case c.ahead.Load():
		return ErrAhead
	}
	return nil
}

// keepStreams makes the streams and the consumer again if they are deleted.
func (c *Consumer) keepStreams(ctx context.Context, js jetstream.JetStream) {
	pauses := backoff.NewExponentialBackOff(backoff.WithInitialInterval(tickEvery),
		backoff.WithMaxInterval(ensureEvery/2), backoff.WithMaxElapsedTime(0))
	for {
		wait, woken := ensureEvery, c.ensureSoon
		if err := c.checkStreams(ctx, js); err == nil {
			pauses.Reset()
		} else if ctx.Err() == nil {
			c.streamsLog.Warn().Err(err).Msg("the streams are not ready")
			wait, woken = pauses.NextBackOff(), nil
		}
		select {
		case <-time.After(wait):
		case <-woken:
		case <-ctx.Done():
			return
		}
	}
}

func (c *Consumer) checkStreams(ctx context.Context, js jetstream.JetStream) error {
	if !c.config.Conn.IsConnected() {
		return nats.ErrDisconnected
	}
	ctx, cancel := context.WithTimeout(ctx, remakeAfter+ensureWithin)
	defer cancel()
	settings, err := c.config.Streams.remake(ctx, js)
	if errors.Is(err, ErrOtherLedger) {
		c.settings.Store(nil)
		c.otherLedger.Store(true)
		return err
	}
	// Fetching goes on from a stream whose settings have become unsafe, since its intents
	// are safer in PostgreSQL. It stops for an unsafe consumer, which could lose what it delivers.
	if settings == nil {
		return err
	}
	c.otherLedger.Store(false)
	if len(consumerFaults(settings, c.config.Streams.IntentSubject(">"))) > 0 {
		c.settings.Store(nil)
		return err
	}
	c.settings.Store(settings)
	c.ensured.raise()
	repairErr := c.repairPosition(ctx, js)
	c.ahead.Store(errors.Is(repairErr, ErrAhead))
	if err == nil && time.Since(c.limitedAt) >= limitEvery {
		c.limitedAt = time.Now()
		err = c.config.Streams.limitCopies(ctx, js)
	}
	return errors.Join(err, repairErr)
}

// sleep returns when the time has passed, or ctx has ended.
func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}

// A signal wakes one loop. Raising it never blocks, and is not lost.
type signal chan struct{}

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}
