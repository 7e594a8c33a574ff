package outbox

import "context"

// The most that waits in memory. More could not be sent within the writer's lease.
const (
	freshCount = 10_000
	freshBytes = 32 << 20
)

// Committed tells the relay of messages that [Table.Queue] wrote in a
// transaction that has now committed. It never blocks, and ignores those for
// other destinations. The caller must not change their headers or bodies later.
//
// Messages for JetStream are sent at once, from memory, with no query. Those
// that fail, or find 10,000 messages or 32 MiB waiting, are left to the sweep.
// For another destination it only wakes the sweep.
func (r *Relay) Committed(msgs []Message) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for i := range msgs {
		m := &msgs[i]
		if m.Destination != r.config.Destination {
			continue
		}
		if m.Destination != toJetStream {
			r.sweepSoon.raise()
		} else if size := m.size(); len(r.fresh) < freshCount && r.freshBytes+size <= freshBytes {
			r.fresh = append(r.fresh, *m)
			r.freshBytes += size
		}
	}
	if len(r.fresh) > 0 {
		r.forwardSoon.raise()
	}
}

func (r *Relay) keepForwarding(ctx context.Context, stop <-chan struct{}) {
	for {
		select {
		case <-r.forwardSoon:
			r.forward(ctx)
		case <-stop:
			r.forward(ctx)
			return
		}
	}
}

// forward sends what waits in memory. A failure needs no record: the row's
// lease runs out, and a sweep finds it.
func (r *Relay) forward(ctx context.Context) {
	for ctx.Err() == nil {
		msgs := r.takeCommitted()
		if len(msgs) == 0 {
			return
		}
		r.send(ctx, msgs)
	}
}

func (r *Relay) takeCommitted() []Message {
	r.mu.Lock()
	defer r.mu.Unlock()
	n, size := 0, 0
	for ; n < min(len(r.fresh), batchCount) && size < batchBytes; n++ {
		size += r.fresh[n].size()
	}
	msgs := make([]Message, n)
	copy(msgs, r.fresh)
	clear(r.fresh[:n]) // or the queue's array would keep their bodies alive
	r.fresh, r.freshBytes = r.fresh[n:], r.freshBytes-size
	return msgs
}
