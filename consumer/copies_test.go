package consumer

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/teststack"
)

func copySizes(t *testing.T, js jetstream.JetStream, s Streams) (all []int64) {
	t.Helper()
	for _, name := range []string{s.Dead(), s.Events(), s.Witness()} {
		all = append(all, settingsOf(t, js, name).MaxBytes)
	}
	return all
}

func fill(t *testing.T, js jetstream.JetStream, subject string, mibs int) {
	t.Helper()
	for range 2 * mibs {
		must.Get(js.Publish(t.Context(), subject, make([]byte, mib/2-1024)))(t)
	}
}

func TestCopiesLeaveIntentsHalfOfASmallStore(t *testing.T) {
	t.Parallel()
	stack := teststack.WithStore(t, 16)
	js, s := stack.JetStream(t), Streams{Namespace: stack.Namespace}
	must.NoError(t, s.Ensure(t.Context(), js))
	must.NoError(t, s.Ensure(t.Context(), js))
	must.DeepEqual(t, copySizes(t, js, s), []int64{2 * mib, 2 * mib, 4 * mib})
	for _, subject := range []string{s.DeadSubject("bot"), s.EventSubject("bot", "x"), s.WitnessSubject("commit")} {
		fill(t, js, subject, 8)
	}
	fill(t, js, s.IntentSubject("bot"), 8)

	s.WitnessBytes = 6 * mib
	must.NoError(t, s.Ensure(t.Context(), js))
	must.DeepEqual(t, copySizes(t, js, s), []int64{2 * mib, 2 * mib, 6 * mib})
}

func TestInALargeStoreTheSizesHaveBounds(t *testing.T) {
	t.Parallel()
	stack := teststack.WithStore(t, 100<<10)
	js, s := stack.JetStream(t), Streams{Namespace: stack.Namespace}
	must.NoError(t, s.Ensure(t.Context(), js))
	must.DeepEqual(t, copySizes(t, js, s), []int64{32 * mib, 1024 * mib, -1})
	must.Equal(t, "unbounded", len(must.Get(s.Unbounded(t.Context(), js))(t)), 0)
}

func TestManyNamespacesLeaveMostOfAStoreFree(t *testing.T) {
	t.Parallel()
	const namespaces, storeMiB = 24, 15 << 10
	stack := teststack.WithStore(t, storeMiB)
	js := stack.JetStream(t)
	for i := range namespaces {
		s := Streams{Namespace: fmt.Sprintf("team%d", i)}
		must.NoError(t, s.Ensure(t.Context(), js))
		must.DeepEqual(t, copySizes(t, js, s), []int64{32 * mib, 128 * mib, -1})
	}
}

// watchedUpdates runs a function before each update of a stream, and keeps the sizes that the server granted.
type watchedUpdates struct {
	jetstream.JetStream
	before  func(jetstream.StreamConfig)
	granted map[string][]int64
}

func watchUpdates(js jetstream.JetStream, before func(jetstream.StreamConfig)) watchedUpdates {
	return watchedUpdates{js, before, map[string][]int64{}}
}

func (w watchedUpdates) UpdateStream(ctx context.Context, config jetstream.StreamConfig) (jetstream.Stream, error) {
	w.before(config)
	stream, err := w.JetStream.UpdateStream(ctx, config)
	if err == nil {
		w.granted[config.Name] = append(w.granted[config.Name], config.MaxBytes)
	}
	return stream, err
}

func TestOnlyRoomThatIsKeptIsEverSetAside(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(testing.TB) *teststack.Stack{
		"a small store": func(t testing.TB) *teststack.Stack { return teststack.WithStore(t, 16) },
		"a large store": func(t testing.TB) *teststack.Stack { return teststack.WithStore(t, 40<<10) },
		"a cluster":     teststack.Clustered,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			stack := start(t)
			js, s := watchUpdates(stack.JetStream(t), func(jetstream.StreamConfig) {}), Streams{Namespace: stack.Namespace}
			must.NoError(t, s.Ensure(t.Context(), js))
			for _, stream := range []string{s.Dead(), s.Events()} {
				must.DeepEqual(t, js.granted[stream], []int64{settingsOf(t, js, stream).MaxBytes})
			}
		})
	}
}

func TestSizesAreSmallerIfRoomIsTakenWhileTheyAreSet(t *testing.T) {
	t.Parallel()
	stack := teststack.WithStore(t, 64)
	js, s := stack.JetStream(t), Streams{Namespace: stack.Namespace}
	takeRoom := func(config jetstream.StreamConfig) {
		if config.Name == s.Witness() {
			must.Get(js.CreateOrUpdateStream(t.Context(), jetstream.StreamConfig{Name: "NEIGHBOUR", MaxBytes: 56 * mib}))(t)
		}
	}
	must.NoError(t, s.Ensure(t.Context(), watchUpdates(js, takeRoom)))
	must.DeepEqual(t, copySizes(t, js, s), []int64{mib, mib, 2 * mib})
}

func TestMeasuringKeepsNothingOfStreamsThatWereJustDeleted(t *testing.T) {
	t.Parallel()
	stack := teststack.WithStore(t, 100<<10)
	js, s := stack.JetStream(t), Streams{Namespace: stack.Namespace}
	deleteCopies := sync.OnceFunc(func() {
		must.NoError(t, js.DeleteStream(t.Context(), s.Events()))
		must.NoError(t, js.DeleteStream(t.Context(), s.Witness()))
	})
	err := s.Ensure(t.Context(), watchUpdates(js, func(jetstream.StreamConfig) { deleteCopies() }))
	must.Equal(t, "the deleted stream is reported", errors.Is(err, jetstream.ErrStreamNotFound), true)

	must.NoError(t, s.Ensure(t.Context(), js))
	must.DeepEqual(t, settingsOf(t, js, s.Dead()).Subjects, []string{s.DeadSubject(">")})
	must.DeepEqual(t, copySizes(t, js, s), []int64{32 * mib, 1024 * mib, -1})
}

func TestTheFirstReleasesStreamsAreBounded(t *testing.T) {
	t.Parallel()
	stack := teststack.WithStore(t, 16)
	js, s := stack.JetStream(t), Streams{Namespace: stack.Namespace}
	must.Get(js.CreateStream(t.Context(), jetstream.StreamConfig{Name: s.Events(), Subjects: []string{s.Namespace + ".events.>"}, MaxAge: time.Hour}))(t)
	must.Get(js.CreateStream(t.Context(), jetstream.StreamConfig{Name: s.Dead(), Subjects: []string{s.DeadSubject(">")}}))(t)
	must.Get(s.ensure(t.Context(), js))(t)
	fill(t, js, s.EventSubject("bot", "x"), 3)
	fill(t, js, s.DeadSubject("bot"), 13)

	verified := Streams{Namespace: s.Namespace, EventsFor: time.Hour, Verify: true}
	must.NoError(t, verified.Ensure(t.Context(), js))
	must.DeepEqual(t, must.Get(verified.Unbounded(t.Context(), js))(t), []string{s.Dead(), s.Events(), s.Witness()})

	must.NoError(t, s.Ensure(t.Context(), js))
	must.Equal(t, "the dead stream's age", settingsOf(t, js, s.Dead()).MaxAge, time.Hour)
	must.Equal(t, "events that are kept", len(stack.Messages(t, s.Events())), 6)
	fill(t, js, s.IntentSubject("bot"), 4)

	s.EventsFor = time.Minute
	must.NoError(t, s.Ensure(t.Context(), js))
	must.Equal(t, "the dead stream's age", settingsOf(t, js, s.Dead()).MaxAge, time.Minute)
}
