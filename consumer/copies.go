package consumer

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/nats-io/nats.go/jetstream"
)

// The default sizes of the streams that are only copies. They are parts of the store, up to these bounds.
const (
	mostEventsBytes = 1 << 30
	mostDeadBytes   = 32 << 20
	// DefaultWitnessBytes is where executors trim a witness. In a store that has room for it, nothing is set aside.
	DefaultWitnessBytes = 1 << 30
	// In a store of largeStore, every default has reached its bound. In less than leastStore, they cannot each hold a message.
	largeStore = 64 * mostEventsBytes
	leastStore = 4 * MinMaxBytes
)

// limitCopies gives an age to the dead stream, and sizes to the streams that are only copies, if they
// have none. The sizes leave intents half of the store. What a stream was given before, by anyone, stays.
func (s Streams) limitCopies(ctx context.Context, js jetstream.JetStream) error {
	if s.Verify {
		return nil
	}
	copies, err := s.readCopies(ctx, js)
	if err != nil {
		return err
	}
	dead, events, witness := copies[0], copies[1], copies[2]
	if dead.Config.MaxAge == 0 { // The first release made it so.
		setAge(&dead.Config, cmp.Or(events.Config.MaxAge, defaultEventsFor))
		if _, err := js.UpdateStream(ctx, dead.Config); err != nil {
			return updateError(s.Dead(), err)
		}
	}
	if dead.Config.MaxBytes > 0 && events.Config.MaxBytes > 0 {
		return nil
	}
	// A server tells no client the size of its store, so it is found within a factor of two.
	most := max(largeStore, 8*int64(max(dead.State.Bytes, events.State.Bytes)))
	taken := slices.Concat(events.Config.Subjects, witness.Config.Subjects)
	for store := most; store >= leastStore; store /= 2 {
		err := checkRoom(ctx, js, dead.Config, taken, store)
		if err == nil {
			err = s.setSizes(ctx, js, dead, events, witness, store)
		}
		if !lacksRoom(err) {
			return err
		}
	}
	return nil
}

// setSizes gives the copies their shares of a store. The witness comes first, since nothing measures again once the other two have a size.
func (s Streams) setSizes(ctx context.Context, js jetstream.JetStream, dead, events, witness *jetstream.StreamInfo, store int64) error {
	if s.WitnessBytes <= 0 && store/4 < DefaultWitnessBytes {
		if err := setSize(ctx, js, witness, store/4); err != nil {
			return err
		}
	}
	if err := setSize(ctx, js, events, defaultSize(events, store, eventsShare(store))); err != nil {
		return err
	}
	return setSize(ctx, js, dead, defaultSize(dead, store, min(store/8, mostDeadBytes)))
}

// readCopies gives the dead stream, the events and the witness.
func (s Streams) readCopies(ctx context.Context, js jetstream.JetStream) (copies []*jetstream.StreamInfo, err error) {
	for _, name := range []string{s.Dead(), s.Events(), s.Witness()} {
		stream, err := js.Stream(ctx, name)
		if err != nil {
			return nil, fmt.Errorf("the stream %s: %w", name, err)
		}
		copies = append(copies, stream.CachedInfo())
	}
	return copies, nil
}

// checkRoom asks whether a stream could set this many more bytes aside. If not, it returns the server's refusal.
//
// It must set nothing aside itself. A server can grant the same room to two requests at once, and then refuses every
// change, even one that would give room back. So the request also asks for subjects that other streams have taken.
// The server refuses those, but only after it has checked the room.
func checkRoom(ctx context.Context, js jetstream.JetStream, config jetstream.StreamConfig, taken []string, bytes int64) error {
	probe := config
	probe.MaxBytes = max(config.MaxBytes, 0) + bytes
	probe.Subjects = slices.Concat(config.Subjects, taken)
	_, err := js.UpdateStream(ctx, probe)
	if codeOf(err) == subjectsOverlap {
		return nil
	}
	if err == nil { // The other streams have just been deleted, and will need their subjects again.
		_, err = js.UpdateStream(ctx, config)
	}
	if err != nil {
		return updateError(config.Name, err)
	}
	return nil
}

// eventsShare is an eighth of a small store, and a 64th of a large one. The server sets a stream's whole size aside
// however little it holds, so a larger share would let a few dozen idle namespaces use up a store.
func eventsShare(store int64) int64 {
	return max(min(store/8, mostEventsBytes/8), min(store/64, mostEventsBytes))
}

// defaultSize is a stream's share of the store. One that holds more may keep it and grow, up to a quarter.
func defaultSize(stream *jetstream.StreamInfo, store, share int64) int64 {
	return max(MinMaxBytes, share, min(2*int64(stream.State.Bytes), store/4))
}

// setSize leaves a stream that had a size as it is.
func setSize(ctx context.Context, js jetstream.JetStream, stream *jetstream.StreamInfo, size int64) error {
	config := stream.Config
	if config.MaxBytes > 0 {
		return nil
	}
	config.MaxBytes = size
	if _, err := js.UpdateStream(ctx, config); err != nil {
		return updateError(config.Name, err)
	}
	return nil
}

func lacksRoom(err error) bool {
	code := codeOf(err)
	return code == notEnoughStorage || code == accountIsFull || code == maxBytesTooLarge
}

func updateError(name string, err error) error {
	return fmt.Errorf("the stream %s: updating it (may this user publish to $JS.API.STREAM.UPDATE.*?): %w", name, err)
}

// Unbounded names the streams that are only copies, and lack a size or an age. Executors trim a witness that they manage.
func (s Streams) Unbounded(ctx context.Context, js jetstream.JetStream) (names []string, err error) {
	copies, err := s.readCopies(ctx, js)
	for _, stream := range copies {
		c := stream.Config
		isTrimmed := c.Name == s.Witness() && !s.Verify
		if c.MaxAge == 0 || c.MaxBytes <= 0 && !isTrimmed {
			names = append(names, c.Name)
		}
	}
	return names, err
}
