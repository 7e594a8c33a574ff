package consumer

import (
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
)

const (
	// retryAfter is when a message whose admission failed comes again.
	retryAfter = time.Second
	// A message that is still being admitted has its ack timer restarted every
	// extendEvery. After extendFor, another executor may do better.
	extendEvery = ackWait / 4
	extendFor   = 30 * time.Second
)

// What the server is told about a delivery.
var (
	ack        = []byte("+ACK")
	inProgress = []byte("+WPI")
)

func nak(delay time.Duration) []byte {
	if delay == 0 {
		return []byte("-NAK")
	}
	return fmt.Appendf(nil, `-NAK {"delay":%d}`, delay.Nanoseconds())
}

// A delivery is a message that is fetched and not yet done.
type delivery struct {
	reply           string
	size            int
	sequence        uint64
	since, extended time.Time
	// stale says that the stream may have been made anew since. An ack names
	// only a sequence number, which may now be another intent's, so none is sent.
	stale bool

	// These two are under the window's lock.
	done bool
	err  error
}

// A window is the deliveries that an executor holds.
type window struct {
	held      map[*delivery]struct{}
	heldBytes int
	// recentFailures counts the failures since the last tick. They keep their places
	// until the next, so that an outage does not spin through the whole stream.
	recentFailures int
	reconnects     uint64

	mu       sync.Mutex
	results  []*delivery
	finished signal
}

// hold gives a message its place, and returns the function that frees it.
func (w *window) hold(msg *nats.Msg) (d *delivery, done func(error)) {
	now := time.Now()
	d = &delivery{reply: msg.Reply, size: msg.Size(), since: now, extended: now}
	if meta, err := msg.Metadata(); err == nil {
		d.sequence = meta.Sequence.Stream
	}
	w.held[d] = struct{}{}
	w.heldBytes += d.size
	return d, func(err error) {
		w.mu.Lock()
		defer w.mu.Unlock()
		if !d.done {
			d.done, d.err = true, err
			w.results = append(w.results, d)
			w.finished.raise()
		}
	}
}

func (w *window) drop(d *delivery) {
	delete(w.held, d)
	w.heldBytes -= d.size
}

func (f *fetcher) markAllStale() {
	for d := range f.held {
		d.stale = true
	}
	f.forgetOrder()
}

// answerFinished answers for the deliveries that are done. Those that failed come again after the delay.
func (f *fetcher) answerFinished(delay time.Duration) {
	f.mu.Lock()
	results := f.results
	f.results = nil
	f.mu.Unlock()

	f.noteReconnect()
	for _, d := range results {
		f.drop(d)
		verb := ack
		if d.err != nil {
			f.admitLog.Warn().Err(d.err).Msg("a message was not recorded, and waits in JetStream")
			f.recentFailures++
			f.breakRuns()
			verb = nak(delay)
		}
		if !d.stale {
			f.answer(d.reply, verb)
		}
	}
}

// extend keeps a slow database from being handed the same messages again.
func (f *fetcher) extend(now time.Time) {
	for d := range f.held {
		if !d.stale && now.Sub(d.extended) >= extendEvery && now.Sub(d.since) < extendFor {
			d.extended = now
			f.answer(d.reply, inProgress)
		}
	}
}

// answer tells the server about a delivery. An answer that is lost costs only
// a redelivery, so none is buffered for a server that may come back wiped.
func (f *fetcher) answer(reply string, verb []byte) {
	if !f.config.Conn.IsConnected() {
		return
	}
	if err := f.config.Conn.Publish(reply, verb); err != nil {
		f.brokerLog.Warn().Err(err).Msg("an ack was not sent, so its intent will be delivered again")
	}
}
