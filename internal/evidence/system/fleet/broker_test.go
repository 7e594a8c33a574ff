package fleet_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/dev/faulty"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/teststack"
)

func TestCredentialsAndTLS(t *testing.T) {
	var login *teststack.Login
	f := newFleet(t, func(t testing.TB) (s *teststack.Stack) {
		s, login = teststack.Secured(t)
		return s
	})
	creds, expired := login.Creds+".rotated", login.NewUser(t, time.Now().Add(-time.Hour))
	must.NoError(t, os.WriteFile(creds, expired, 0o600))
	certified := fmt.Sprintf("tls: {ca: %q, cert: %q, key: %q}", login.CA, login.Cert, login.Key)
	logs := func(p *process, part string) {
		teststack.Eventually(t, "the log to say "+part, func() bool { return strings.Contains(strings.ToLower(p.Logged()), part) })
	}
	distrustful := f.host(f.hostedConfig("", fmt.Sprintf("creds: %q, tls: {}", login.Creds), "pay: "+patient))
	logs(distrustful, "unknown authority")
	p := f.host(f.hostedConfig("", fmt.Sprintf("creds: %q, %s", creds, certified), "pay: "+patient))
	logs(p, "authorization violation")

	renewed := login.NewUser(t, time.Time{})
	must.NoError(t, os.WriteFile(creds, renewed, 0o600))
	p.AwaitReady()
	f.publish(intentFor("a", "pay"))
	f.awaitEvent("semel.intent.succeeded", "a")
	f.WantCounts("a", 1, 1)
	for _, word := range strings.Fields(string(expired) + string(renewed)) {
		if len(word) > 50 && strings.Contains(p.Logged(), word) {
			t.Errorf("the log has %s", word)
		}
	}
}

func TestUnmanagedStreamsAreNeverMade(t *testing.T) {
	f := newFleet(t, teststack.Shared)
	const unmanaged = "streams: {manage: false}"
	js := f.JetStream(t)
	f.refusesToStart(f.hostedConfig("", unmanaged, "pay: "+patient), "_INTENTS does not exist")
	f.refusesToStart(f.hostedConfig("", "streams: {replicas: 3}", "pay: "+patient), "set replicas to 1")
	must.NoError(t, f.streams.Ensure(t.Context(), js))
	p := f.host(f.hostedConfig("", unmanaged, "pay: "+patient))
	f.publish(intentFor("a", "pay"))
	f.awaitEvent("semel.intent.succeeded", "a")

	must.NoError(t, js.DeleteStream(t.Context(), f.streams.Intents()))
	teststack.Eventually(t, "the stream to be missed", func() bool { return strings.Contains(p.Logged(), "does not exist") })
	_, err := js.CreateStream(t.Context(), jetstream.StreamConfig{Name: f.streams.Intents(), Subjects: []string{f.streams.IntentSubject(">")}, MaxAge: time.Hour})
	must.NoError(t, err)
	f.refusesToStart(f.hostedConfig("", unmanaged, "pay: "+patient), "max_age of 1h0m0s, which deletes intents that wait; set it to 0")
}

func TestTheStreamsLeaderIsLost(t *testing.T) {
	f := newFleet(t, teststack.Clustered)
	js := f.JetStream(t)
	// They begin with one replica, so this is also a change of the setting.
	teststack.Eventually(t, "the streams to be made", func() bool { return f.streams.Ensure(t.Context(), js) == nil })
	p := f.host(f.hostedConfig("", "streams: {replicas: 3}", "pay: "+patient))
	p.AwaitReady()
	replicated := func(c *jetstream.ClusterInfo) bool {
		return c != nil && len(c.Replicas) == 2 && c.Replicas[0].Current && c.Replicas[1].Current
	}
	teststack.Eventually(t, "three copies of everything", func() bool {
		for _, name := range []string{f.streams.Intents(), f.streams.Events(), f.streams.Dead(), f.streams.Witness()} {
			if stream, err := js.Stream(t.Context(), name); err != nil || !replicated(stream.CachedInfo().Cluster) {
				return false
			}
		}
		consumer, err := js.Consumer(t.Context(), f.streams.Intents(), "executors")
		return err == nil && replicated(consumer.CachedInfo().Cluster)
	})

	var ids []string
	send := func(n int, step faulty.Step) {
		var messages []string
		for range n {
			id := fmt.Sprint("order-", len(ids))
			f.Provider.Script(id, step)
			ids, messages = append(ids, id), append(messages, intentFor(id, "pay"))
		}
		f.publishThroughElections(js, messages)
	}
	answer := make(chan struct{})
	send(10, faulty.HangUntil(answer))
	f.AwaitRequests(ids[0], 1)
	send(20, faulty.Succeed)
	lost := f.Leader(t, f.streams.Intents())
	close(answer)
	f.Cluster.StopNode(lost)
	send(20, faulty.Succeed)
	if f.Leader(t, f.streams.Intents()) == lost {
		t.Fatal("the stopped node still leads")
	}
	f.awaitSuccesses(js, ids)

	must.NoError(t, f.Cluster.StartNode(lost))
	send(5, faulty.Succeed)
	f.awaitSuccesses(js, ids)
	for _, id := range ids {
		f.WantCounts(id, 1, 1)
	}
}

// askWithin is short because a request that meets an election is never answered.
const askWithin = 2 * time.Second

func (f *fleet) publishThroughElections(js jetstream.JetStream, messages []string) {
	for _, message := range messages {
		teststack.Eventually(f.T, "JetStream to take a message", func() bool {
			ctx, cancel := context.WithTimeout(f.T.Context(), askWithin)
			defer cancel()
			_, err := js.Publish(ctx, f.streams.IntentSubject("bot"), []byte(message))
			return err == nil
		})
	}
}

func (f *fleet) awaitSuccesses(js jetstream.JetStream, ids []string) {
	f.T.Helper()
	missing, next := slices.Clone(ids), uint64(1)
	teststack.Eventually(f.T, "an event for each success", func() bool {
		ctx, cancel := context.WithTimeout(f.T.Context(), askWithin)
		defer cancel()
		stream, err := js.Stream(ctx, f.streams.Events())
		for ; err == nil && next <= stream.CachedInfo().State.LastSeq; next++ {
			message, err := stream.GetMsg(ctx, next)
			if err != nil {
				return false
			}
			var event intent.Event
			must.NoError(f.T, json.Unmarshal(message.Data, &event))
			missing = slices.DeleteFunc(missing, func(id string) bool { return id == event.Subject && event.Type == "semel.intent.succeeded" })
		}
		return len(missing) == 0
	})
}
