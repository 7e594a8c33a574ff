package witness

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/semelhq/semel/consumer"
)

// A State is what the stream holds at one moment.
type State struct {
	// Made tells the stream from one that was wiped and made again.
	Made time.Time
	// First and Last are places. First is past Last if the stream is empty.
	First, Last uint64
	// Fence is the last one. It was read after Last.
	Fence Fence

	bytes uint64
}

// Look reads the stream's state.
func (s *Stream) Look(ctx context.Context) (State, error) {
	return bounded(ctx, func() (State, error) {
		stream, err := s.openStream(ctx)
		if err != nil {
			return State{}, err
		}
		info := stream.CachedInfo()
		state := State{Made: info.Created.Truncate(time.Microsecond), First: info.State.FirstSeq, Last: info.State.LastSeq, bytes: info.State.Bytes}
		if info.State.Msgs == 0 {
			state.First = state.Last + 1
		}
		state.Fence, err = s.lastFence(ctx)
		return state, err
	})
}

// Trim drops the oldest copies of a stream that has outgrown its bound. If the last try to append
// found the server's store full, it drops half of them, since intents and events need the room more.
func (s *Stream) Trim(ctx context.Context, state State, appendErr error) error {
	keepBytes := uint64(cmp.Or(s.streams.WitnessBytes, s.streams.MaxBytes, consumer.DefaultWitnessBytes))
	if isStoreFull(appendErr) {
		keepBytes = min(keepBytes, state.bytes/2)
	}
	if s.streams.Verify || state.bytes <= keepBytes {
		return nil
	}
	// A tenth more goes than must, so that this is not needed again at once.
	keep := uint64(0.9 * float64(state.Last+1-state.First) * float64(keepBytes) / float64(state.bytes))
	_, err := bounded(ctx, func() (struct{}, error) {
		stream, err := s.stream(ctx)
		if err != nil {
			return struct{}{}, err
		}
		return struct{}{}, stream.Purge(ctx, jetstream.WithPurgeSequence(state.Last+1-keep))
	})
	return err
}

func isStoreFull(err error) bool {
	const accountIsFull, serverIsFull jetstream.ErrorCode = 10002, 10023
	refusal, refused := errors.AsType[*jetstream.APIError](err)
	return refused && (refusal.ErrorCode == accountIsFull || refusal.ErrorCode == serverIsFull)
}
