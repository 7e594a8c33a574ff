package outbox

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/rs/zerolog"

	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/teststack"
)

var errRefused = errors.New("the receiver says no")

func refuseBad(m Message) error {
	if m.Subject == "bad" {
		return errRefused
	}
	return nil
}

func TestIDsThatCommitOutOfOrder(t *testing.T) {
	t.Parallel()
	s := newSite(t, teststack.Shared(t))
	var to receiver
	s.start(RelayConfig{Send: to.send})
	msgs := s.messages(2, "")
	slow, err := s.DB.Begin(t.Context())
	must.NoError(t, err)
	must.NoError(t, slow.SendBatch(t.Context(), s.dueAtOnce(msgs[0])).Close())
	s.write(msgs[1])
	s.untilRows("true", 0)
	must.NoError(t, slow.Commit(t.Context()))
	s.untilRows("true", 0)
	if got := to.bodies(); !slices.Equal(got, []string{"1", "0"}) {
		t.Errorf("got %v, want the later id and then the earlier", got)
	}
}

func TestTwoRelaysSendEachRowOnce(t *testing.T) {
	t.Parallel()
	s := newSite(t, teststack.Shared(t))
	s.write(s.messages(3000, "")...)
	var to receiver
	// Neither finishes its first send until the other has begun one.
	began := []chan struct{}{make(chan struct{}), make(chan struct{})}
	for i := range began {
		s.start(RelayConfig{Pool: s.Pool(t), Lease: time.Minute, Send: func(ctx context.Context, msgs []Message) []error {
			if !stopped(began[i]) {
				close(began[i])
			}
			select {
			case <-began[1-i]:
			case <-ctx.Done():
				t.Error("one relay held up the other")
			}
			return to.send(ctx, msgs)
		}})
	}
	s.untilRows("true", 0)
	got := to.bodies()
	slices.Sort(got)
	if sent, distinct := len(got), len(slices.Compact(got)); sent != 3000 || distinct != 3000 {
		t.Errorf("%d sends of %d rows, want 3000 of 3000", sent, distinct)
	}
}

func TestALapsedClaimIsTakenOver(t *testing.T) {
	t.Parallel()
	s := newSite(t, teststack.Shared(t))
	s.write(s.messages(2, "hook")...)
	r := s.relay(RelayConfig{Destination: "hook", Lease: time.Hour})
	claimed := func(want int) claim {
		t.Helper()
		c, err := r.claim(t.Context(), batchCount, false)
		must.NoError(t, err)
		if len(c.rows) != want {
			t.Fatalf("claimed %d rows, want %d", len(c.rows), want)
		}
		return c
	}
	lapsed := claimed(2)
	claimed(0)
	s.Exec("UPDATE {schema}.outbox SET due_at = now()")
	claimed(2)
	must.NoError(t, r.postpone(t.Context(), lapsed, failAll(2, errRefused)))
	if n := s.rows("tries = 0 AND due_at > now() + '50 minutes'"); n != 2 {
		t.Errorf("%d rows kept their new lease, want 2", n)
	}
}

func TestClaimsAreBoundedInBytes(t *testing.T) {
	t.Parallel()
	s := newSite(t, teststack.Shared(t))
	msgs := s.messages(7, "hook")
	for i := range msgs {
		msgs[i].Body = make([]byte, 1<<20)
	}
	msgs[0].Body = make([]byte, batchBytes+1)
	s.write(msgs...)
	var to receiver
	_, err := s.relay(RelayConfig{Destination: "hook", Send: to.send}).sweep(t.Context(), nil, false)
	must.NoError(t, err)
	var sizes []int
	for _, batch := range to.batches {
		sizes = append(sizes, len(batch))
	}
	if !slices.Equal(sizes, []int{1, 4, 2}) {
		t.Errorf("the batches held %v messages, want [1 4 2]", sizes)
	}
}

func TestFailingRowsHoldNothingUp(t *testing.T) {
	t.Parallel()
	s := newSite(t, teststack.Shared(t))
	s.write(slices.Repeat([]Message{{Destination: "hook", Subject: "bad"}}, 3*batchCount)...)
	s.Exec("UPDATE {schema}.outbox SET tries = 30")
	s.write(s.messages(3, "hook")...)
	to := receiver{refuse: refuseBad}
	_, err := s.relay(RelayConfig{Destination: "hook", Send: to.send}).sweep(t.Context(), nil, false)
	must.NoError(t, err)
	if got := to.bodies(); len(got) != 3 {
		t.Errorf("one sweep delivered %v, want all three good rows", got)
	}
	if n := s.rows("tries = 31 AND due_at BETWEEN now() + '5 minutes' AND now() + '10 minutes'"); n != batchCount {
		t.Errorf("%d rows were postponed by the longest delay, want one batch", n)
	}
}

func TestARowIsDroppedAfterMaxTries(t *testing.T) {
	t.Parallel()
	s := newSite(t, teststack.Shared(t))
	s.write(Message{Destination: "hook", Subject: "bad"})
	var log lines
	to := receiver{refuse: refuseBad}
	_, stop := s.start(RelayConfig{Destination: "hook", Send: to.send, MaxTries: 2, Log: zerolog.New(&log)})
	s.untilRows("true", 0)
	stop()
	if tries, logged := len(to.batches), log.count(`"level":"error"`); tries != 2 || logged != 1 {
		t.Errorf("%d tries and %d errors in the log, want 2 and 1", tries, logged)
	}
}

func TestASenderThatMiscountsDeliversNothing(t *testing.T) {
	t.Parallel()
	s := newSite(t, teststack.Shared(t))
	s.write(s.messages(2, "")...)
	r := s.relay(RelayConfig{Send: func(context.Context, []Message) []error { return []error{nil} }})
	_, err := r.sweep(t.Context(), nil, false)
	must.NoError(t, err)
	if n := s.rows("tries = 1"); n != 2 {
		t.Errorf("%d rows wait for another try, want 2", n)
	}
}

func TestAnIdleSweepIsOneTransaction(t *testing.T) {
	t.Parallel()
	s := newSite(t, teststack.Shared(t))
	var queries tally
	_, err := s.relay(RelayConfig{Pool: s.tunedPool(func(c *pgx.ConnConfig) { c.Tracer = &queries })}).sweep(t.Context(), nil, false)
	must.NoError(t, err)
	if queries.Load() != 1 {
		t.Errorf("it took %d", queries.Load())
	}
}

func TestPlansMadeForAnEmptyTableSuitAFullOne(t *testing.T) {
	t.Parallel()
	s := newSite(t, teststack.Shared(t))
	s.Exec("ALTER TABLE {schema}.outbox SET (autovacuum_enabled = false)")
	s.Exec("VACUUM ANALYZE {schema}.outbox")
	// One session keeps its plans, and can report what it has read.
	pool := s.tunedPool(func(c *pgx.ConnConfig) { c.RuntimeParams["plan_cache_mode"] = "force_generic_plan" })
	to := receiver{refuse: refuseBad}
	r := s.relay(RelayConfig{Pool: pool, Send: to.send, Lease: time.Hour})
	round := func() (read int) {
		t.Helper()
		c, err := r.claim(t.Context(), 2, false)
		must.NoError(t, err)
		must.NoError(t, r.postpone(t.Context(), c, r.send(t.Context(), []Message{c.rows[0].Message, c.rows[1].Message})))
		must.NoError(t, r.remove(t.Context()))
		_, err = pool.Exec(t.Context(), "SELECT pg_stat_force_next_flush()")
		must.NoError(t, err)
		must.NoError(t, pool.QueryRow(t.Context(), `
			SELECT seq_tup_read + idx_tup_read FROM pg_stat_user_tables JOIN pg_stat_user_indexes USING (relid, schemaname)
			WHERE relid = $1::regclass`, s.Namespace+".outbox").Scan(&read))
		return read
	}
	pair := []Message{{Subject: "bad"}, {Subject: "good"}}
	s.write(pair...)
	before := round()
	s.write(pair...)
	s.Exec(`INSERT INTO {schema}.outbox (id, due_at, destination, subject, body)
		SELECT ('f' || lpad(to_hex(n), 31, '0'))::uuid, now(), '', 'good', '' FROM generate_series(1, 20000) n`)
	if read := round() - before; read < 2 || read > 100 {
		t.Errorf("sending 2 of 20,000 rows read %d, want a handful", read)
	}
}

func BenchmarkSweep(b *testing.B) {
	s := newSite(b, teststack.Shared(b))
	for written := 0; written < b.N; written += 10_000 {
		s.write(s.messages(min(10_000, b.N-written), "")...)
	}
	r := s.relay(RelayConfig{})
	b.ResetTimer()
	_, err := r.sweep(b.Context(), nil, false)
	must.NoError(b, err)
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "msgs/s")
	s.expectStored(b.N)
}
