package library_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/semelhq/semel"
	"github.com/semelhq/semel/consumer"
	"github.com/semelhq/semel/internal/dev/must"
)

func TestStreamOptions(t *testing.T) {
	s := newExecutorSite(t)
	_, err := semel.NewExecutor(semel.Config{Streams: semel.StreamOptions{Replicas: 6, EventsFor: -1}, PruneAfter: -1})
	for _, want := range []string{"Replicas is 6", "EventsFor is -1ns", "PruneAfter is -1ns"} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q is not in: %v", want, err)
		}
	}
	js := s.JetStream(t)
	for _, options := range []semel.StreamOptions{{Verify: true}, {Replicas: 3}} {
		e, err := semel.NewExecutor(semel.Config{Pool: s.DB, Conn: js.Conn(), Namespace: s.Namespace, Streams: options})
		must.NoError(s.T, err)
		if err := e.Run(s.ctx); !errors.Is(err, consumer.ErrSettings) {
			t.Errorf("%+v: got %v, want a refusal", options, err)
		}
	}

	e, _ := s.run(semel.Config{Streams: semel.StreamOptions{EventsFor: time.Hour}})
	s.do(e, "1", "absent", `{}`) // it answers once it has started
	events, err := js.Stream(s.ctx, consumer.Streams{Namespace: s.Namespace}.Events())
	must.NoError(s.T, err)
	if age := events.CachedInfo().Config.MaxAge; age != time.Hour {
		t.Errorf("events are kept for %s", age)
	}
}
