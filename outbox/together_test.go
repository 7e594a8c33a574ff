package outbox

import (
	"context"
	"slices"
	"sync"
	"testing"

	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/teststack"
)

func TestOneLookServesEveryDestination(t *testing.T) {
	t.Parallel()
	s := newSite(t, teststack.Shared(t))
	s.write(s.messages(1, "later")...)
	s.Exec("UPDATE {schema}.outbox SET due_at = now() + '1 hour'")
	s.write(s.messages(2, "hook")...)
	hook := s.relay(RelayConfig{Destination: "hook"})
	due, err := hook.peek(t.Context(), []string{toJetStream, "hook", "later"})
	must.NoError(t, err)
	if !slices.Equal(due, []string{"hook"}) {
		t.Errorf("due: %q", due)
	}
}

// Each message is written after its relay's first sweep, so only a poll can find it.
func TestRelaysThatRunTogetherFindTheirMessages(t *testing.T) {
	t.Parallel()
	s := newSite(t, teststack.Shared(t))
	destinations := []string{"first", "second", "third"}
	var got receiver
	var relays []*Relay
	for _, destination := range destinations {
		s.write(s.messages(1, destination)...)
		relays = append(relays, s.relay(RelayConfig{Destination: destination, Send: got.send}))
	}
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	running.Go(func() { RunTogether(ctx, relays...) })
	teststack.Eventually(t, "the first sweeps", func() bool { return len(got.bodies()) == 3 })

	for _, destination := range destinations {
		s.write(s.messages(1, destination)...)
	}
	teststack.Eventually(t, "the later messages", func() bool { return len(got.bodies()) == 6 })
}
