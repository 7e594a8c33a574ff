package consumer

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	// giveUpOrderAfter outlasts the redelivery of a dead executor's messages, twice over.
	giveUpOrderAfter = 20 * time.Second
	// While messages wait and the floor moves, nothing is fetched, so that the next pull gets a long run. If
	// the floor stands still there is a pull every stillAfter, for what is delivered again and for other tools.
	stillAfter = 100 * time.Millisecond
	// lookGap is the least time between two looks at the floor.
	lookGap = time.Millisecond
	// The messages that wait are held to waitingWindows times the window, and to half of its bytes. Any more are handed back.
	waitingWindows = 4
)

// order holds a message back until all before it in the stream have been recorded, or are
// queued for that here. Executors share one consumer, so it cannot otherwise be known who has the earlier ones.
//
// The floor is the sequence up to which every message is acked. A run is messages of
// consecutive sequences that all came here. A message may go once the floor has reached the start of its run.
type order struct {
	floor          uint64
	runFrom, runTo uint64
	// waiting is in order of sequence.
	waiting      []waiter
	waitingBytes int
	// stillSince is when the floor last moved, or the waiting began.
	stillSince time.Time
	// awayAt is when the database was last found away.
	awayAt time.Time
	// gaveUp says that the message after the floor cannot be recorded. None waits until the floor moves.
	gaveUp bool

	// One look at a time goes to answerLooks and comes back. era counts the times that the stream may have been made anew.
	look, looked chan look
	isLooking    bool
	era          int
}

// A waiter is a message that has not gone to Admit yet.
type waiter struct {
	*delivery
	message Message
	done    func(error)
	// after is the floor that it waits for.
	after uint64
	// seen says that it was waiting when the latest look began.
	seen bool
}

// A look asks the server how far the consumer's messages are acked.
type look struct {
	era   int
	still time.Duration

	floor   uint64
	unacked int
	// err says that NATS did not answer. databaseIsAway explains a floor that stands still.
	err            error
	databaseIsAway bool
}

// inWindow counts the deliveries that have gone to admission, and are not done.
func (f *fetcher) inWindow() int { return len(f.held) - len(f.waiting) }

func (o *order) extendRun(sequence uint64) {
	if o.runTo == 0 || sequence != o.runTo+1 {
		o.runFrom = sequence
	}
	o.runTo = sequence
}

// breakRuns is for when a message that came here will be delivered again.
func (o *order) breakRuns() {
	o.runTo = 0
	for i, w := range o.waiting {
		o.waiting[i].after = w.sequence - 1
	}
}

// forgetOrder drops what rests on the stream's sequences. The messages that waited are delivered again.
func (f *fetcher) forgetOrder() {
	for _, w := range f.waiting {
		f.drop(w.delivery)
	}
	f.order = order{look: f.look, looked: f.looked, isLooking: f.isLooking, era: f.era + 1}
}

func (f *fetcher) admitInOrder(ctx context.Context, w waiter) {
	if f.config.InOrder == nil || !f.config.InOrder(w.message) {
		f.config.Admit(ctx, w.message, w.done)
		return
	}
	if len(f.waiting) == 0 {
		f.stillSince = time.Now()
	}
	if w.sequence <= f.floor { // The stream or its consumer has been made anew.
		f.floor = 0
	}
	w.after = max(f.runFrom, 1) - 1
	i, _ := slices.BinarySearchFunc(f.waiting, w.sequence, func(other waiter, sequence uint64) int { return cmp.Compare(other.sequence, sequence) })
	f.waiting = slices.Insert(f.waiting, i, w)
	f.waitingBytes += w.size
	f.admitWhile(ctx, func(w waiter) bool { return w.after <= f.floor })
	for len(f.waiting) > waitingWindows*f.config.Window || len(f.waiting) > 1 && f.waitingBytes > windowBytes/2 {
		f.handBackLast(retryAfter)
	}
}

// admitWhile passes on the first messages that wait, for as long as they may go.
func (f *fetcher) admitWhile(ctx context.Context, mayGo func(waiter) bool) {
	n := 0
	for ; n < len(f.waiting) && mayGo(f.waiting[n]); n++ {
		w := f.waiting[n]
		f.waitingBytes -= w.size
		f.config.Admit(ctx, w.message, w.done)
	}
	f.waiting = slices.Delete(f.waiting, 0, n)
}

// handBackLast has the latest message that waits delivered again.
func (f *fetcher) handBackLast(delay time.Duration) {
	n := len(f.waiting) - 1
	last := f.waiting[n]
	f.waiting = slices.Delete(f.waiting, n, n+1)
	f.waitingBytes -= last.size
	f.runTo = 0
	f.drop(last.delivery)
	f.answer(last.reply, nak(delay))
}

// pauseForOrder is how long the next pull must wait for the messages that do.
func (f *fetcher) pauseForOrder(now time.Time) time.Duration {
	if len(f.waiting) == 0 || f.gaveUp {
		return 0
	}
	return stillAfter - min(now.Sub(f.stillSince), now.Sub(f.sent))
}

// askForFloor begins a look if messages wait for one.
func (f *fetcher) askForFloor() {
	if len(f.waiting) == 0 || f.isLooking {
		return
	}
	for i := range f.waiting {
		f.waiting[i].seen = true
	}
	f.isLooking = true
	f.look <- look{era: f.era, still: time.Since(f.stillSince)}
}

// takeFloor lets go the messages that a look has cleared.
func (f *fetcher) takeFloor(ctx context.Context, found look) {
	f.isLooking = false
	f.noteReconnect()
	if found.era != f.era {
		return
	}
	now, seen := time.Now(), map[uint64]bool{}
	for _, w := range f.waiting {
		w.since = now                           // No other executor could do better with it, so its ack timer goes on being restarted.
		if w.seen && w.sequence > found.floor { // Another executor may have recorded it meanwhile.
			seen[w.sequence] = true
		}
	}
	if found.err != nil {
		f.brokerLog.Warn().Err(found.err).Msg("cannot learn whether earlier messages are recorded; those of tools with order_by wait")
		return
	}
	switch {
	case found.floor > f.floor:
		f.floor, f.stillSince, f.gaveUp = found.floor, now, false
	case found.databaseIsAway:
		f.awayAt = now
	case min(now.Sub(f.stillSince), now.Sub(f.awayAt)) >= giveUpOrderAfter && len(f.waiting) > 0:
		f.gaveUp = true
		f.orderLog.Warn().Uint64("sequence", f.floor+1).Msg("a message in the stream is not being recorded; until it is, lines run in order of admission")
	}
	// If nothing else is unacked, the floor is only held back by sequences that were deleted.
	onlyThese := found.unacked <= len(seen)
	f.admitWhile(ctx, func(w waiter) bool { return w.after <= f.floor || f.gaveUp || onlyThese && w.seen })
}

// answerLooks has its own goroutine, so that the fetcher never waits for the server.
func (c *Consumer) answerLooks(ctx context.Context, js jetstream.JetStream, looks <-chan look, answers chan<- look) {
	var last time.Time
	for {
		var l look
		select {
		case l = <-looks:
		case <-ctx.Done():
			return
		}
		select { // The longer the floor has stood still, the less often it is looked at.
		case <-time.After(min(max(l.still/4, lookGap), stillAfter) - time.Since(last)):
		case <-ctx.Done():
			return
		}
		answers <- c.answerLook(ctx, js, l)
		last = time.Now()
	}
}

func (c *Consumer) answerLook(ctx context.Context, js jetstream.JetStream, l look) look {
	ctx, cancel := context.WithTimeout(ctx, flushWithin)
	defer cancel()
	consumer, err := js.Consumer(ctx, c.config.Streams.Intents(), durable)
	if err != nil {
		l.err = err
		return l
	}
	info := consumer.CachedInfo()
	l.floor, l.unacked = info.AckFloor.Stream, info.NumAckPending
	l.databaseIsAway = l.still > ackWait && c.config.Pool.Ping(ctx) != nil
	return l
}
