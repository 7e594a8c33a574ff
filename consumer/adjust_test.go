package consumer

import (
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/teststack"
)

const mib = 1 << 20

func TestAnAccountThatDemandsMaxBytes(t *testing.T) {
	t.Parallel()
	stack := teststack.WithQuota(t)
	js, s := stack.JetStream(t), Streams{Namespace: stack.Namespace}
	sizes := func() (all []int64) {
		for _, name := range []string{s.Intents(), s.Events(), s.Dead(), s.Witness()} {
			all = append(all, settingsOf(t, js, name).MaxBytes/mib)
		}
		return all
	}
	expectRefusal(t, s.Ensure(t.Context(), js), "set nats.streams.max_bytes")
	s.MaxBytes = 33 * mib
	expectRefusal(t, s.Ensure(t.Context(), js), "lets one stream be")
	s.MaxBytes = 20 * mib // Three of the four fit.
	expectRefusal(t, s.Ensure(t.Context(), js), "does not fit")

	s.MaxBytes = 16 * mib
	must.NoError(t, s.Ensure(t.Context(), js))
	must.DeepEqual(t, sizes(), []int64{16, 16, 16, 16})

	s.MaxBytes, s.WitnessBytes = 8*mib, 32*mib
	s.Verify = true
	expectRefusal(t, s.Ensure(t.Context(), js), "has a max_bytes of")
	s.Verify = false
	must.NoError(t, s.Ensure(t.Context(), js))
	must.DeepEqual(t, sizes(), []int64{8, 8, 8, 32})

	must.NoError(t, Streams{Namespace: s.Namespace}.Ensure(t.Context(), js))
	must.DeepEqual(t, sizes(), []int64{8, 8, 8, 32})
}

func TestALimitCostsNoIntentThatWaits(t *testing.T) {
	t.Parallel()
	stack := teststack.Shared(t)
	js, s := stack.JetStream(t), Streams{Namespace: stack.Namespace}
	_, err := js.CreateStream(t.Context(), jetstream.StreamConfig{Name: s.Intents(), Subjects: []string{s.IntentSubject(">")}, Discard: jetstream.DiscardOld})
	must.NoError(t, err)
	publish := func() error {
		_, err := js.Publish(t.Context(), s.IntentSubject("bot"), make([]byte, 900<<10))
		return err
	}
	must.NoError(t, publish())
	must.NoError(t, publish())

	s.MaxBytes = mib
	expectRefusal(t, s.Ensure(t.Context(), js), "could delete some")
	s.MaxBytes = 4 * mib
	must.NoError(t, s.Ensure(t.Context(), js))
	must.NoError(t, publish())
	must.NoError(t, publish())
	must.Equal(t, "a full stream refuses", publish() != nil, true)
	must.Equal(t, "intents that wait", len(stack.Messages(t, s.Intents())), 4)
}
