package consumer

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
)

const (
	windowBytes = 16 << 20
	// envelope is room for a delivery's subjects, which count toward a pull's bytes.
	envelope = 8 << 10

	// pullFor is how long the server keeps a pull, and lostAfter how much longer its end is awaited.
	pullFor   = time.Second
	lostAfter = time.Second
	// smallPullGap is the least time before a pull for under a quarter of the
	// window. In a flood, room that comes free is thus asked for in batches.
	smallPullGap = 5 * time.Millisecond
	// refusedGap is the pause after a pull that the server would not serve.
	refusedGap = 250 * time.Millisecond

	// After trickleAfter with no room comes a pull that lasts trickleFor: long
	// enough to take what waits, and too short to compete with idle executors.
	// Work that is fetched with no room costs a commit more, so quick calls are waited for.
	trickleAfter = time.Second
	trickleFor   = 20 * time.Millisecond
	// orderedGap is the least time between two pulls while order is kept, which are often small.
	orderedGap = time.Millisecond
)

// pulls is the state of fetching. One pull at most is open, because a delivery
// does not say which pull it answers. The server takes open pulls in turn,
// which shares the load among executors.
type pulls struct {
	inbox  string
	serial int

	open        string // the open pull's reply subject, if there is one
	msgs, bytes int    // what it may still bring
	brought     bool
	// filled says that the last pull got all that it asked for, so the stream may have more.
	filled       bool
	sent, lostAt time.Time

	notBefore   time.Time
	noRoomSince time.Time
}

// pull asks for messages if it should. If only time stands in the way, it returns how much.
func (f *fetcher) pull() time.Duration {
	if f.open != "" {
		return 0
	}
	f.noteReconnect()
	conn, settings, now := f.config.Conn, f.settings.Load(), time.Now()
	if settings == nil || !conn.IsConnected() {
		return 0
	}
	if wait := f.notBefore.Sub(now); wait > 0 {
		return wait
	}
	if wait := f.pauseForOrder(now); wait > 0 {
		return wait
	}
	largest := int(conn.MaxPayload()) + envelope
	msgs, bytes := f.config.Window-f.inWindow()-f.recentFailures, max(windowBytes, 2*largest)-f.heldBytes
	if msgs <= 0 || bytes < largest {
		return 0
	}
	msgs, expires := f.fitRoom(now, msgs)
	if msgs == 0 {
		return smallPullGap
	}
	if wait := smallPullGap - now.Sub(f.sent); wait > 0 && msgs < f.config.Window/4 {
		return wait
	}
	if f.config.HasOrder != nil && f.config.HasOrder() {
		if wait := orderedGap - now.Sub(f.sent); wait > 0 {
			return wait
		}
		msgs, expires = f.fitOrder(msgs, expires)
	}

	f.serial++
	f.open, f.brought, f.filled, f.noRoomSince = f.inbox+strconv.Itoa(f.serial), false, false, time.Time{}
	f.msgs, f.bytes = withLimit(msgs, settings.MaxRequestBatch), withLimit(bytes, settings.MaxRequestMaxBytes)
	expires = withLimit(expires, settings.MaxRequestExpires)
	f.sent, f.lostAt = now, now.Add(expires+lostAfter)
	request := fmt.Appendf(nil, `{"batch":%d,"max_bytes":%d,"expires":%d,"no_wait":%t}`, f.msgs, f.bytes, expires.Nanoseconds(), expires == 0)
	if err := conn.PublishRequest("$JS.API.CONSUMER.MSG.NEXT."+f.config.Streams.Intents()+"."+durable, f.open, request); err != nil {
		f.refused(err.Error())
		return refusedGap
	}
	return 0
}

// fitRoom says how many of the free places to ask for now, and for how long.
func (f *fetcher) fitRoom(now time.Time, free int) (int, time.Duration) {
	if f.config.Room == nil {
		return free, pullFor
	}
	if f.filled && f.config.Stalled != nil && f.config.Stalled() {
		return free, trickleFor
	}
	if room := f.config.Room(); room > 0 {
		return min(free, room), pullFor
	}
	if f.noRoomSince.IsZero() {
		f.noRoomSince = now
	}
	if now.Sub(f.noRoomSince) < trickleAfter {
		return 0, 0
	}
	return free, trickleFor
}

// fitOrder has a pull either wait for one message, or take what is there and end. The server deals
// messages out to open pulls one by one, and executors would then wait for each other's commit at every message.
func (f *fetcher) fitOrder(msgs int, expires time.Duration) (int, time.Duration) {
	if f.filled || expires == trickleFor {
		return msgs, 0
	}
	return 1, expires
}

// withLimit applies a limit that an operator may have put on pulls.
func withLimit[N int | time.Duration](want, limit N) N {
	if limit > 0 {
		return min(want, limit)
	}
	return want
}

// count charges a delivery to the open pull, which the server ends in silence once it is filled.
func (f *fetcher) count(msg *nats.Msg) {
	f.msgs, f.bytes, f.brought = f.msgs-1, f.bytes-msg.Size(), true
	if f.msgs <= 0 || f.bytes <= 0 {
		f.open, f.filled = "", true
	}
}

// control reads a frame by which the server ends a pull.
func (f *fetcher) control(msg *nats.Msg) {
	if msg.Subject != f.open {
		return
	}
	f.open = ""
	status, why := msg.Header.Get("Status"), strings.ToLower(msg.Header.Get("Description"))
	switch {
	case status == "404", status == "408", strings.Contains(why, "batch completed"):
	case strings.Contains(why, "exceeds maxbytes") && f.brought:
		f.filled = true
	case status == "503", strings.Contains(why, "consumer deleted"):
		if status != "503" { // A cluster also answers 503 while it elects a leader, and the deliveries are then still good.
			f.markAllStale()
			f.settings.Store(nil) // Whoever makes it again may have another database.
		}
		f.refused("the consumer is not there")
	default:
		f.refused(status + " " + why)
	}
}

func (f *fetcher) refused(why string) {
	f.brokerLog.Warn().Str("why", why).Msg("JetStream gave no intents, and will be asked again")
	f.open, f.notBefore = "", time.Now().Add(refusedGap)
	f.ensureSoon.raise()
}

// giveUpPull ends the wait for a pull that the server has lost.
func (f *fetcher) giveUpPull(now time.Time) {
	f.noteReconnect()
	if f.open != "" && now.After(f.lostAt) && len(f.frames) == 0 {
		f.open = ""
		f.ensureSoon.raise()
	}
}

// noteReconnect drops what the fetcher believed of the server before a new connection.
func (f *fetcher) noteReconnect() {
	if n := f.config.Conn.Stats().Reconnects; n != f.reconnects {
		f.reconnects, f.open = n, ""
		f.markAllStale()
		f.settings.Store(nil) // The streams may have been wiped, and made again for another database.
		f.ensureSoon.raise()
	}
}
