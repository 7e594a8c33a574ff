package consumer

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// replicasNotSupported is the answer of a server that is in no cluster.
const replicasNotSupported jetstream.ErrorCode = 10074

// adjust brings a stream to the replicas and the age that were asked for. Zero asks for nothing.
func (s Streams) adjust(ctx context.Context, js jetstream.JetStream, name string, age time.Duration) error {
	if s.Replicas <= 0 && age <= 0 {
		return nil
	}
	what := "the stream " + name
	stream, err := js.Stream(ctx, name)
	if err != nil {
		return fmt.Errorf("%s: %w", what, err)
	}
	config := stream.CachedInfo().Config
	var differs []string
	if s.Replicas > config.Replicas || s.Replicas > 0 && s.Replicas < config.Replicas && !s.Verify {
		differs = append(differs, fmt.Sprintf("has num_replicas %d; set it to %d, or ask Semel for fewer replicas", config.Replicas, s.Replicas))
		config.Replicas = s.Replicas
	}
	if age > 0 && age != config.MaxAge {
		differs = append(differs, fmt.Sprintf("has a max_age of %s; set it to %s, or give Semel no age for events", config.MaxAge, age))
		config.MaxAge, config.Duplicates = age, min(config.Duplicates, age) // the server refuses a longer window
	}
	if s.Verify || len(differs) == 0 {
		return refusal(what, differs)
	}
	if _, err := js.UpdateStream(ctx, config); err != nil {
		return s.explain(what, fmt.Errorf("updating it (may this user publish to $JS.API.STREAM.UPDATE.*?): %w", err))
	}
	return nil
}

// explain tells the server's refusals that last from those that may pass.
func (s Streams) explain(what string, err error) error {
	if refused, ok := errors.AsType[*jetstream.APIError](err); ok && refused.ErrorCode == replicasNotSupported {
		return refusal(what, []string{fmt.Sprintf("cannot have %d replicas on a server that is in no cluster; set replicas to 1", s.Replicas)})
	}
	return fmt.Errorf("%s: %w", what, err)
}
