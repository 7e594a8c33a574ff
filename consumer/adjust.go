package consumer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// MinMaxBytes is the least [Streams.MaxBytes], since a stream must hold a message of the usual max_payload.
const MinMaxBytes = 1 << 20

// The server's refusals of a stream's settings.
const (
	accountIsFull        jetstream.ErrorCode = 10002
	notEnoughStorage     jetstream.ErrorCode = 10047
	subjectsOverlap      jetstream.ErrorCode = 10065
	replicasNotSupported jetstream.ErrorCode = 10074
	maxBytesRequired     jetstream.ErrorCode = 10113
	maxBytesTooLarge     jetstream.ErrorCode = 10122
)

// maxBytesSetting names [Streams.MaxBytes] as users write it.
const maxBytesSetting = "nats.streams.max_bytes (in Go, Config.Streams.MaxBytes)"

var errNoRoom = errors.New("does not fit in the storage that is left")

// maxBytesOf is the limit that a stream should have, or 0 if none was asked for.
func (s Streams) maxBytesOf(name string) int64 {
	if s.MaxBytes > 0 && name == s.Witness() {
		return cmp.Or(s.WitnessBytes, s.MaxBytes)
	}
	return s.MaxBytes
}

func (s Streams) adjustAll(ctx context.Context, js jetstream.JetStream) error {
	deadFor := s.EventsFor
	if s.Verify { // The first release's manual asked for no age here, and its users' executors must still start.
		deadFor = 0
	}
	return cmp.Or(s.adjust(ctx, js, s.Intents(), 0), s.adjust(ctx, js, s.Events(), s.EventsFor), s.adjust(ctx, js, s.Dead(), deadFor),
		s.adjust(ctx, js, s.Witness(), s.WitnessFor))
}

// adjust brings a stream to the replicas, the age and the size that were asked for. Zero asks for nothing.
func (s Streams) adjust(ctx context.Context, js jetstream.JetStream, name string, age time.Duration) error {
	size := s.maxBytesOf(name)
	sizesWitness := name == s.Witness() && s.WitnessBytes > 0 && !s.Verify
	if s.Replicas <= 0 && age <= 0 && size <= 0 && !sizesWitness {
		return nil
	}
	what := "the stream " + name
	stream, err := js.Stream(ctx, name)
	if err != nil {
		return fmt.Errorf("%s: %w", what, err)
	}
	config := stream.CachedInfo().Config
	if sizesWitness && config.MaxBytes > 0 { // It may have been given a default for a small store.
		size = s.WitnessBytes
	}
	var differs []string
	if s.Replicas > config.Replicas || s.Replicas > 0 && s.Replicas < config.Replicas && !s.Verify {
		differs = append(differs, fmt.Sprintf("has num_replicas %d; set it to %d, or ask Semel for fewer replicas", config.Replicas, s.Replicas))
		config.Replicas = s.Replicas
	}
	if age > 0 && age != config.MaxAge {
		differs = append(differs, fmt.Sprintf("has a max_age of %s; set it to %s, or give Semel no age for it", config.MaxAge, age))
		setAge(&config, age)
	}
	if size > 0 && size != config.MaxBytes {
		differs = append(differs, fmt.Sprintf("has a max_bytes of %d; set it to %d, or leave out %s", config.MaxBytes, size, maxBytesSetting))
		config.MaxBytes = size
		if name == s.Intents() && !s.Verify {
			if err := settingsError(what, shrinkingFaults(stream.CachedInfo(), size)); err != nil {
				return err
			}
			config.Discard = jetstream.DiscardNew // A stream that had no limit may have either policy.
		}
	}
	if s.Verify || len(differs) == 0 {
		return settingsError(what, differs)
	}
	if _, err := js.UpdateStream(ctx, config); err != nil {
		return s.explain(what, fmt.Errorf("updating it (may this user publish to $JS.API.STREAM.UPDATE.*?): %w", err))
	}
	return nil
}

func setAge(config *jetstream.StreamConfig, age time.Duration) {
	config.MaxAge = age
	config.Duplicates = min(config.Duplicates, age) // The server refuses a longer window.
}

// shrinkingFaults lists why a new limit could cost intents. The server deletes the oldest messages of a stream that is over
// its new limit, whatever its discard policy. Half of the limit must be free, since intents keep arriving meanwhile.
func shrinkingFaults(info *jetstream.StreamInfo, size int64) []string {
	shrinks := info.Config.MaxBytes <= 0 || size < info.Config.MaxBytes
	if !shrinks || info.State.Bytes <= uint64(size)/2 {
		return nil
	}
	return []string{fmt.Sprintf("holds %d bytes of intents that wait, and a limit of %d could delete some; raise %s, or leave it out until they have been taken",
		info.State.Bytes, size, maxBytesSetting)}
}

// codeOf gives the code of a server's refusal, or 0 for any other error.
func codeOf(err error) jetstream.ErrorCode {
	if refused, ok := errors.AsType[*jetstream.APIError](err); ok {
		return refused.ErrorCode
	}
	return 0
}

// explain tells the server's refusals that last from those that may pass.
func (s Streams) explain(what string, err error) error {
	switch code := codeOf(err); {
	case code == replicasNotSupported:
		return settingsError(what, []string{fmt.Sprintf("cannot have %d replicas on a server that is in no cluster; set replicas to 1", s.Replicas)})
	case code == maxBytesRequired:
		return settingsError(what, []string{"needs a max_bytes, which this account demands; set " + maxBytesSetting + " to at most a quarter of the account's storage"})
	case code == maxBytesTooLarge:
		return settingsError(what, []string{"is larger than this account lets one stream be; lower " + maxBytesSetting + ", or for the witness witness.max_mib"})
	case (s.MaxBytes > 0 || s.WitnessBytes > 0) && (code == notEnoughStorage || code == accountIsFull):
		return fmt.Errorf("%w: %s %w, of which each of the four streams reserves its max_bytes; lower %s, or witness.max_mib", ErrSettings, what, errNoRoom, maxBytesSetting)
	}
	return fmt.Errorf("%s: %w", what, err)
}
