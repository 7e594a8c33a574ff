package teststack

import (
	"fmt"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/semelhq/semel/internal/dev/must"
)

// WithQuota returns the shared PostgreSQL with a NATS of this test's own, whose account demands a max_bytes on
// every stream, as hosted ones do. It has 64 MiB in all, and 32 MiB for one stream. The stack's NATS is nil.
func WithQuota(t testing.TB) *Stack {
	t.Helper()
	s := *Shared(t)
	options := &server.Options{NoSigs: true, NoLog: true}
	must.Succeed(t, "configure NATS", options.ProcessConfigString(fmt.Sprintf(`
		listen: "127.0.0.1:%d", jetstream: {store_dir: %q}, no_auth_user: tenant
		accounts: {TENANT: {users: [{user: tenant}], jetstream: {max_bytes_required: true, max_file: 64MB, disk_max_stream_bytes: 32MB}}}`,
		FreePort(t), t.TempDir())))
	s.NATSURL, s.NATS = startBroker(t, options), nil
	return &s
}

// WithStore returns the shared PostgreSQL with a NATS of this test's own, whose store has this many MiB. The stack's NATS is nil.
func WithStore(t testing.TB, mib int64) *Stack {
	t.Helper()
	s := *Shared(t)
	options := &server.Options{NoSigs: true, NoLog: true, Host: "127.0.0.1", Port: server.RANDOM_PORT,
		JetStream: true, StoreDir: t.TempDir(), JetStreamMaxStore: mib << 20}
	s.NATSURL, s.NATS = startBroker(t, options), nil
	return &s
}

// startBroker runs a NATS until the test ends, and returns its URL.
func startBroker(t testing.TB, options *server.Options) string {
	t.Helper()
	broker, err := server.NewServer(options)
	must.Succeed(t, "start NATS", err)
	broker.Start()
	t.Cleanup(func() {
		broker.Shutdown()
		broker.WaitForShutdown()
	})
	if !broker.ReadyForConnections(patience) {
		t.Fatal("NATS did not start")
	}
	return broker.ClientURL()
}
