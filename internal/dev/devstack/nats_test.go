package devstack

import (
	"errors"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/semelhq/semel/internal/dev/must"
)

func startNATS(t *testing.T, options NATSOptions) *NATS {
	t.Helper()
	n, err := StartNATS(options)
	must.NoError(t, err)
	t.Cleanup(func() { must.NoError(t, n.Stop()) })
	return n
}

func connect(t *testing.T, url string) jetstream.JetStream {
	t.Helper()
	conn, err := nats.Connect(url, nats.NoReconnect(), nats.Timeout(time.Minute))
	must.NoError(t, err)
	t.Cleanup(conn.Close)
	js, err := jetstream.New(conn, jetstream.WithDefaultTimeout(time.Minute))
	must.NoError(t, err)
	return js
}

func createStream(t *testing.T, url string) {
	t.Helper()
	_, err := connect(t, url).CreateStream(t.Context(), jetstream.StreamConfig{Name: "NOTES"})
	must.NoError(t, err)
}

func findStream(t *testing.T, url string) error {
	t.Helper()
	_, err := connect(t, url).Stream(t.Context(), "NOTES")
	return err
}

func TestNATSRestartsWithOrWithoutItsStreams(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	n := startNATS(t, NATSOptions{})
	url, dir := n.URL(), n.folder.path
	createStream(t, url)
	must.NoError(t, n.Restart(false))
	must.NoError(t, findStream(t, url))
	must.NoError(t, n.Restart(true))
	if err := findStream(t, url); !errors.Is(err, jetstream.ErrStreamNotFound) {
		t.Errorf("after a wipe the stream gave %v", err)
	}
	must.NoError(t, n.Stop())
	if exists(dir) {
		t.Error("temporary streams are still there")
	}
	wantError(t, n.Restart(false), "give it a Dir")
}

func TestKeptNATS(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	options := NATSOptions{Dir: t.TempDir()}
	n := startNATS(t, options)
	if !n.server.JetStreamConfig().SyncAlways {
		t.Error("writes are not synced")
	}
	createStream(t, n.URL())

	_, err := StartNATS(options)
	wantError(t, err, "in use")
	_, err = StartNATS(NATSOptions{Port: n.port})
	wantError(t, err, "port is taken")
	_, err = StartNATS(NATSOptions{Port: -1})
	wantError(t, err, "not a port")

	must.NoError(t, n.Stop())
	must.NoError(t, findStream(t, startNATS(t, options).URL()))
}

func TestProtectedNATSKeepsItsPassword(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	options := NATSOptions{Dir: t.TempDir()}
	open := startNATS(t, options)
	createStream(t, open.URL())
	must.NoError(t, open.Stop())

	options.Protected = true
	first := startNATS(t, options)
	must.NoError(t, findStream(t, first.URL()))
	if _, err := nats.Connect("nats://"+first.Address(), nats.Timeout(time.Minute)); !errors.Is(err, nats.ErrAuthorization) {
		t.Errorf("with no password, got %v", err)
	}
	must.Contain(t, first.URL(), "//semel:P")
	must.NoError(t, first.Stop())
	must.Equal(t, "the next start's password", startNATS(t, options).password, first.password)
}
