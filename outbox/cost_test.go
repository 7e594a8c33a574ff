package outbox

import (
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/teststack"
)

func TestMessagesThatWaitCostOthersNothing(t *testing.T) {
	t.Parallel()
	s := newSite(t, teststack.Metered(t))
	to := receiver{refuse: refuseBad}
	r := s.relay(RelayConfig{Pool: s.tunedPool(func(*pgx.ConnConfig) {}), Destination: "hook", Send: to.send, Lease: time.Hour})
	rounds := func() teststack.Cost {
		return s.Cost(t, func() {
			for range 20 {
				s.write(Message{Destination: "hook", Subject: "good"}, Message{Destination: "hook", Subject: "bad"})
				must.DeepEqual(t, must.Get(r.peek(t.Context(), []string{toJetStream, "hook", "other"}))(t), []string{"hook"})
				must.Get(r.sweep(t.Context(), nil, false))(t)
				must.NoError(t, r.remove(t.Context()))
				s.Exec(`DELETE FROM {schema}.outbox WHERE tries = 1`)
				must.NoError(t, run(t.Context(), r.config.Pool, lazily, nil, s.table.adopt, []string{"hook", "other"}, []string{"good"}, []string{"hook"}, batchCount))
			}
		})
	}
	plain := rounds()
	s.Exec(`INSERT INTO {schema}.outbox (id, due_at, tries, destination, subject, body)
		SELECT lpad(to_hex(n), 32, '0')::uuid, now() + interval '9 min', 12, (ARRAY['hook', 'other'])[n % 2 + 1], 'good', '' FROM generate_series(1, 15000) n`)
	rounds().WantWithinTwice(t, "beside 15,000", plain)
	s.Exec(`ANALYZE {schema}.outbox`)
	rounds().WantWithinTwice(t, "once those are analyzed", plain)
	must.Equal(t, "the messages delivered", len(to.bodies()), 60)
}
