package consumer

import (
	"errors"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/teststack"
)

func settingsOf(t *testing.T, js jetstream.JetStream, name string) jetstream.StreamConfig {
	t.Helper()
	stream, err := js.Stream(t.Context(), name)
	must.NoError(t, err)
	return stream.CachedInfo().Config
}

func expectRefusal(t *testing.T, err error, part string) {
	t.Helper()
	if !errors.Is(err, ErrSettings) || !strings.Contains(err.Error(), part) {
		t.Errorf("got %v, want ErrSettings with %q", err, part)
	}
}

func TestManyExecutorsEnsureAtOnce(t *testing.T) {
	t.Parallel()
	stack := teststack.Shared(t)
	var executors sync.WaitGroup
	start := make(chan struct{})
	for range 8 {
		js := stack.JetStream(t)
		executors.Go(func() {
			<-start
			if err := (Streams{Namespace: stack.Namespace}).Ensure(t.Context(), js); err != nil {
				t.Error(err)
			}
		})
	}
	close(start)
	executors.Wait()

	js, name := stack.JetStream(t), strings.ToUpper(stack.Namespace)
	intents, events := settingsOf(t, js, name+"_INTENTS"), settingsOf(t, js, name+"_EVENTS")
	if intents.Retention != jetstream.WorkQueuePolicy || intents.Discard != jetstream.DiscardNew || events.MaxAge != 7*24*time.Hour {
		t.Errorf("got %+v and %+v", intents, events)
	}
	must.NoError(t, Streams{Namespace: stack.Namespace, Verify: true}.Ensure(t.Context(), js))
}

func TestWhatAnOperatorTunedStays(t *testing.T) {
	t.Parallel()
	s := newSite(t, teststack.Shared(t))
	tuned := settingsOf(t, s.JS, s.streams.Intents())
	tuned.MaxMsgs = 12345
	_, err := s.JS.UpdateStream(t.Context(), tuned)
	must.NoError(t, err)
	s.tune(func(c *jetstream.ConsumerConfig) { c.AckWait = time.Minute })

	must.NoError(t, s.streams.Ensure(t.Context(), s.JS))
	if most, wait := settingsOf(t, s.JS, s.streams.Intents()).MaxMsgs, s.untilAcked().Config.AckWait; most != 12345 || wait != time.Minute {
		t.Errorf("max_msgs is %d and ack_wait %s", most, wait)
	}
}

func TestSettingsThatLoseIntentsAreRefused(t *testing.T) {
	t.Parallel()
	type (
		stream   = jetstream.StreamConfig
		consumer = jetstream.ConsumerConfig
	)
	for setting, change := range map[string]func(*stream, *consumer){
		"discard: old":         func(s *stream, _ *consumer) { s.MaxBytes = 1 << 20 },
		"max_msgs_per_subject": func(s *stream, _ *consumer) { s.Discard, s.MaxMsgsPerSubject = jetstream.DiscardNew, 5 },
		"max_age":              func(s *stream, _ *consumer) { s.MaxAge = time.Hour },
		"storage: memory":      func(s *stream, _ *consumer) { s.Storage = jetstream.MemoryStorage },
		"retention: interest":  func(s *stream, _ *consumer) { s.Retention = jetstream.InterestPolicy },
		"allow_rollup_hdrs":    func(s *stream, _ *consumer) { s.AllowRollup = true },
		"persist_mode":         func(s *stream, _ *consumer) { s.PersistMode = jetstream.AsyncPersistMode },
		"subject_transform": func(s *stream, _ *consumer) {
			s.SubjectTransform = &jetstream.SubjectTransformConfig{Source: ">", Destination: "old.>"}
		},
		"no_ack":             func(s *stream, _ *consumer) { s.NoAck = true },
		"among its subjects": func(s *stream, _ *consumer) { s.Subjects[0] = strings.Replace(s.Subjects[0], ">", "bot", 1) },
		"max_deliver":        func(_ *stream, c *consumer) { c.MaxDeliver = 5 },
		"ack_policy":         func(_ *stream, c *consumer) { c.AckPolicy = jetstream.AckAllPolicy },
		"deliver_policy":     func(_ *stream, c *consumer) { c.DeliverPolicy = jetstream.DeliverNewPolicy },
		"headers_only":       func(_ *stream, c *consumer) { c.HeadersOnly = true },
		"filter_subject":     func(s *stream, c *consumer) { c.FilterSubject = strings.Replace(s.Subjects[0], ">", "bot", 1) },
		"deliver_subject":    func(_ *stream, c *consumer) { c.DeliverSubject = "pushed" },
	} {
		t.Run(setting, func(t *testing.T) {
			t.Parallel()
			stack := teststack.Shared(t)
			js, streams := stack.JetStream(t), Streams{Namespace: stack.Namespace}
			s := stream{Name: streams.Intents(), Subjects: []string{streams.IntentSubject(">")}}
			c := consumer{Durable: durable}
			change(&s, &c)
			_, err := js.CreateStream(t.Context(), s)
			must.NoError(t, err)
			if c.DeliverSubject != "" {
				_, err = js.CreatePushConsumer(t.Context(), s.Name, c)
			} else {
				_, err = js.CreateConsumer(t.Context(), s.Name, c)
			}
			must.NoError(t, err)
			expectRefusal(t, streams.Ensure(t.Context(), js), setting)
		})
	}
}

func TestVerifyCreatesNothing(t *testing.T) {
	t.Parallel()
	stack := teststack.Shared(t)
	js, streams := stack.JetStream(t), Streams{Namespace: stack.Namespace, Verify: true}
	expectRefusal(t, streams.Ensure(t.Context(), js), streams.Intents()+" does not exist")
	for _, name := range []string{streams.Intents(), streams.Events(), streams.Dead()} {
		if _, err := js.Stream(t.Context(), name); !errors.Is(err, jetstream.ErrStreamNotFound) {
			t.Errorf("%s: got %v, want no such stream", name, err)
		}
	}
	must.NoError(t, Streams{Namespace: stack.Namespace}.Ensure(t.Context(), js))
	must.NoError(t, js.DeleteConsumer(t.Context(), streams.Intents(), durable))
	for range 2 {
		expectRefusal(t, streams.Ensure(t.Context(), js), `"executors" of `+streams.Intents()+" does not exist")
	}
}

func TestABadNamespaceIsRefused(t *testing.T) {
	t.Parallel()
	js := teststack.Shared(t).JetStream(t)
	for _, namespace := range []string{"", "a.b", "a b", "*"} {
		expectRefusal(t, Streams{Namespace: namespace}.Ensure(t.Context(), js), "cannot be a namespace")
	}
}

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
	must.NoError(t, plain.Ensure(t.Context(), js))
	brief := Streams{Namespace: stack.Namespace, EventsFor: time.Minute}
	_, err := brief.ensure(t.Context(), js) // as a running executor does
	must.NoError(t, err)
	expectRefusal(t, Streams{Namespace: stack.Namespace, EventsFor: time.Minute, Verify: true}.Ensure(t.Context(), js), "set it to 1m0s")
	kept(defaultEventsFor)
	must.NoError(t, brief.Ensure(t.Context(), js))
	must.NoError(t, plain.Ensure(t.Context(), js))
	kept(time.Minute)

	expectRefusal(t, Streams{Namespace: stack.Namespace, Replicas: 3}.Ensure(t.Context(), js), "in no cluster")
	expectRefusal(t, Streams{Namespace: stack.Namespace, Replicas: 3, Verify: true}.Ensure(t.Context(), js), "num_replicas 1; set it to 3")
}
