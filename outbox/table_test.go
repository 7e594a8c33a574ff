package outbox

import (
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/teststack"
	"github.com/semelhq/semel/migrations"
)

func TestOnlyWhatCommitsIsSent(t *testing.T) {
	t.Parallel()
	s := newSite(t, teststack.Shared(t))
	msgs := s.messages(3, "")
	tx, err := s.DB.Begin(t.Context())
	must.NoError(t, err)
	must.NoError(t, tx.SendBatch(t.Context(), s.dueAtOnce(msgs[0])).Close())
	must.NoError(t, tx.Rollback(t.Context()))
	s.write(msgs[1:]...)

	s.start(RelayConfig{})
	s.untilRows("true", 0)
	got := s.Messages(t, s.stream())
	if len(got) != 2 || string(got[0].Data) != "1" || string(got[1].Data) != "2" {
		t.Fatalf("the stream holds %v, want the two that were committed, in order", got)
	}
	if id, err := uuid.Parse(got[0].Header.Get("Nats-Msg-Id")); err != nil || id.Version() != 7 {
		t.Errorf("the header is %v, want a UUIDv7 as Nats-Msg-Id", got[0].Header)
	}
}

func TestQueueLeasesOnlyWhatGoesToJetStream(t *testing.T) {
	t.Parallel()
	s := newSite(t, teststack.Shared(t))
	given := uuid.New()
	msgs := append(s.messages(2, ""), s.messages(1, "hook")...)
	msgs[0].ID = given

	var b pgx.Batch
	s.table.Queue(&b, nil)
	s.table.Queue(&b, msgs)
	if b.Len() != 1 || msgs[0].ID != given || msgs[1].ID.Version() != 7 {
		t.Errorf("%d statements for %v, want one, with the ID kept or filled in", b.Len(), msgs)
	}
	must.NoError(t, s.DB.SendBatch(t.Context(), &b).Close())
	s.queue(msgs) // as after a COMMIT in doubt

	if n := s.rows("true"); n != 3 {
		t.Errorf("%d rows, want 3", n)
	}
	if n := s.rows("due_at = (SELECT due_at + '3s' FROM " + s.Namespace + ".outbox WHERE destination = 'hook' AND due_at <= now())"); n != 2 {
		t.Errorf("%d rows are due 3 s after the hook's, want 2", n)
	}
}

// A pooler that cannot keep prepared statements needs one of the other modes.
func TestMessagesSurviveEveryQueryMode(t *testing.T) {
	t.Parallel()
	for _, mode := range []pgx.QueryExecMode{
		pgx.QueryExecModeCacheStatement, pgx.QueryExecModeCacheDescribe, pgx.QueryExecModeExec, pgx.QueryExecModeSimpleProtocol,
	} {
		t.Run(mode.String(), func(t *testing.T) {
			t.Parallel()
			s := newSite(t, teststack.Shared(t))
			s.DB = s.tunedPool(func(c *pgx.ConnConfig) { c.DefaultQueryExecMode = mode })
			want := s.queue([]Message{
				{Destination: "it's", Subject: `a "b", {c}`, Header: map[string]string{"A": "x\x00\n"}, Body: []byte("\x00\xff'\\")},
				{Destination: "it's", Body: []byte{}},
			})
			s.write(Message{Destination: "it's", Subject: "refused"})
			to := &receiver{refuse: func(m Message) error {
				if m.Subject == "refused" {
					return errors.New("no")
				}
				return nil
			}}
			_, stop := s.start(RelayConfig{Destination: "it's", Send: to.send})
			s.untilRows("tries = 0", 0)
			stop()
			if !reflect.DeepEqual(to.batches[0], want) {
				t.Errorf("got %q, want %q", to.batches[0], want)
			}
		})
	}
}

func TestTheSchemaIsQuoted(t *testing.T) {
	t.Parallel()
	s := newSite(t, teststack.Shared(t))
	schema := s.Namespace + `"; order`
	_, err := migrations.Apply(t.Context(), s.DB, schema)
	must.NoError(t, err)
	defer s.Exec("DROP SCHEMA " + pgx.Identifier{schema}.Sanitize() + " CASCADE")
	s.table = New(schema)
	s.write(s.messages(1, "")...)
	r := s.relay(RelayConfig{})
	_, err = r.sweep(t.Context(), nil, false)
	must.NoError(t, err)
	must.NoError(t, r.remove(t.Context()))
	s.expectStored(1)
}

func TestWhatCouldNeverBePublishedIsRefused(t *testing.T) {
	t.Parallel()
	for cause, msgs := range map[string][]Message{
		"is not a subject":     {{}, {Subject: "a b"}, {Subject: "a..b"}, {Subject: "a.>"}, {Subject: "a\r\nPUB"}},
		"longer than":          {{Subject: strings.Repeat("a", 5000)}},
		"cannot name a header": {{Subject: "a", Header: map[string]string{"A: b\r\nC": "d"}}},
	} {
		for _, m := range msgs {
			_, err := publishable(&m, 1<<20)
			if err == nil || !strings.Contains(err.Error(), cause) {
				t.Errorf("%.20q: got %v, want %q", m.Subject, err, cause)
			}
		}
	}
}
