package consumer

import (
	"testing"
	"time"

	"github.com/semelhq/semel/internal/dev/teststack"
)

func TestChangedSettingsApplyAtTheStart(t *testing.T) {
	t.Parallel()
	stack := teststack.Shared(t)
	js, plain := stack.JetStream(t), Streams{Namespace: stack.Namespace}
	kept := func(want time.Duration) {
		t.Helper()
		if got := settingsOf(t, js, plain.Events()).MaxAge; got != want {
			t.Errorf("events are kept for %s, want %s", got, want)
		}
	}
	must(t, plain.Ensure(t.Context(), js))
	brief := Streams{Namespace: stack.Namespace, EventsFor: time.Minute}
	_, err := brief.ensure(t.Context(), js) // as a running executor does
	must(t, err)
	expectRefusal(t, Streams{Namespace: stack.Namespace, EventsFor: time.Minute, Verify: true}.Ensure(t.Context(), js), "set it to 1m0s")
	kept(defaultEventsFor)
	must(t, brief.Ensure(t.Context(), js))
	must(t, plain.Ensure(t.Context(), js))
	kept(time.Minute)

	expectRefusal(t, Streams{Namespace: stack.Namespace, Replicas: 3}.Ensure(t.Context(), js), "in no cluster")
	expectRefusal(t, Streams{Namespace: stack.Namespace, Replicas: 3, Verify: true}.Ensure(t.Context(), js), "num_replicas 1; set it to 3")
}
