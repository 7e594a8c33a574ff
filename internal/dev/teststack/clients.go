package teststack

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/semelhq/semel/internal/dev/must"
)

const reconnectWait = 20 * time.Millisecond // the default of 2 s would slow every outage

// Pool returns a new pool, which is closed when the test ends.
func (s *Stack) Pool(t testing.TB) *pgxpool.Pool {
	t.Helper()
	config, err := pgxpool.ParseConfig(s.DatabaseURL)
	must.Succeed(t, "read the database's URL", err)
	if s.metered {
		config.ConnConfig.RuntimeParams["pg_stat_statements.track"] = "none"
	}
	pool, err := pgxpool.NewWithConfig(context.Background(), config)
	must.Succeed(t, "connect to PostgreSQL", err)
	t.Cleanup(pool.Close)
	return pool
}

// JetStream returns a new connection, which outlasts restarts of the server
// and is closed when the test ends.
func (s *Stack) JetStream(t testing.TB) jetstream.JetStream {
	t.Helper()
	js := s.connect(t)
	t.Cleanup(js.Conn().Close)
	return js
}

// Messages returns what the stream of that full name holds, oldest first,
// without consuming it. The test fails if there is no such stream.
func (s *Stack) Messages(t testing.TB, stream string) []*jetstream.RawStreamMsg {
	t.Helper()
	js := s.connect(t)
	defer js.Conn().Close()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	found, err := js.Stream(ctx, stream)
	must.Succeed(t, "open the stream "+stream, err)

	var messages []*jetstream.RawStreamMsg
	state := found.CachedInfo().State
	for sequence := max(state.FirstSeq, 1); sequence <= state.LastSeq; sequence++ {
		message, err := found.GetMsg(ctx, sequence)
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			continue // deleted, or taken from a work queue
		}
		must.Succeed(t, "read the stream "+stream, err)
		messages = append(messages, message)
	}
	return messages
}

func (s *Stack) connect(t testing.TB) jetstream.JetStream {
	t.Helper()
	conn, err := nats.Connect(s.NATSURL, append([]nats.Option{
		nats.Timeout(patience), nats.MaxReconnects(-1), nats.ReconnectWait(reconnectWait), nats.ReconnectJitter(0, 0),
	}, s.login...)...)
	must.Succeed(t, "connect to NATS", err)
	js, err := jetstream.New(conn, jetstream.WithDefaultTimeout(patience))
	must.Succeed(t, "open JetStream", err)
	return js
}

// dropStreams frees the storage that the namespace's streams have reserved,
// which a long run of tests would otherwise use up.
func (s *Stack) dropStreams(t testing.TB) {
	t.Helper()
	js := s.connect(t)
	defer js.Conn().Close()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	names := js.StreamNames(ctx)
	for name := range names.Name() {
		if !strings.HasPrefix(name, strings.ToUpper(s.Namespace)) {
			continue
		}
		if err := js.DeleteStream(ctx, name); err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) {
			t.Errorf("delete the stream %s: %v", name, err)
		}
	}
	must.Succeed(t, "list the streams", names.Err())
}

func (s *Stack) dropSchema(t testing.TB) {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	pool, err := pgxpool.New(ctx, s.DatabaseURL)
	must.Succeed(t, "connect to PostgreSQL", err)
	defer pool.Close()
	_, err = pool.Exec(ctx, "DROP SCHEMA IF EXISTS "+pgx.Identifier{s.Namespace}.Sanitize()+" CASCADE")
	must.Succeed(t, "drop the test's schema", err)
}
