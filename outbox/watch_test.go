package outbox

import (
	"context"
	"slices"
	"sync"
	"testing"

	"github.com/semelhq/semel/internal/teststack"
)

func TestOneLookServesEveryDestination(t *testing.T) {
	t.Parallel()
	s := newSite(t, teststack.Shared(t))
	s.write(s.messages(1, "later")...)
	s.exec("UPDATE OUTBOX SET due_at = now() + '1 hour'")
	s.write(s.messages(2, "hook")...)
	hook, later := s.relay(RelayConfig{Destination: "hook"}), s.relay(RelayConfig{Destination: "later"})
	due, err := hook.peek(t.Context(), []string{toJetStream, "hook", "later"})
	if must(t, err); !slices.Equal(due, []string{"hook"}) {
		t.Errorf("due: %q", due)
	}

	ctx, stop := context.WithCancel(t.Context())
	var watching sync.WaitGroup
	watching.Go(func() { Watch(ctx, later, hook) })
	teststack.Eventually(t, "the relay with due rows to be woken", func() bool { return len(hook.sweepSoon) > 0 })
	stop()
	watching.Wait()
	if hook.watched.Load() != 0 {
		t.Error("the relay does not poll for itself again")
	}
}
