package devstack

import (
	"errors"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

func startNATS(t *testing.T, options NATSOptions) *NATS {
	t.Helper()
	n, err := StartNATS(options)
	must(t, err)
	t.Cleanup(func() { must(t, n.Stop()) })
	return n
}

func connect(t *testing.T, url string) jetstream.JetStream {
	t.Helper()
	conn, err := nats.Connect(url, nats.NoReconnect(), nats.Timeout(time.Minute))
	must(t, err)
	t.Cleanup(conn.Close)
	js, err := jetstream.New(conn, jetstream.WithDefaultTimeout(time.Minute))
	must(t, err)
	return js
}

func createStream(t *testing.T, url string) {
	t.Helper()
	_, err := connect(t, url).CreateStream(t.Context(), jetstream.StreamConfig{Name: "NOTES"})
	must(t, err)
}

func findStream(t *testing.T, url string) error {
	t.Helper()
	_, err := connect(t, url).Stream(t.Context(), "NOTES")
	return err
}

func TestNATSRestartsWithOrWithoutItsStreams(t *testing.T) {
	t.Parallel()
	n := startNATS(t, NATSOptions{})
	url, dir := n.URL(), n.folder.path
	createStream(t, url)
	must(t, n.Restart(false))
	must(t, findStream(t, url))
	must(t, n.Restart(true))
	if err := findStream(t, url); !errors.Is(err, jetstream.ErrStreamNotFound) {
		t.Errorf("after a wipe the stream gave %v", err)
	}
	must(t, n.Stop())
	if exists(dir) {
		t.Error("temporary streams are still there")
	}
	wantError(t, n.Restart(false), "give it a Dir")
}

func TestKeptNATS(t *testing.T) {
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

	must(t, n.Stop())
	must(t, findStream(t, startNATS(t, options).URL()))
}
