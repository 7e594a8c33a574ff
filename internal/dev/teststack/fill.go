package teststack

import (
	"strconv"
	"strings"
	"testing"
	"time"
)

const fill = `
INSERT INTO intents (created_at, updated_at, version, waits, id, agent, tool, run, state, code, reference, fingerprint, facts, result)
SELECT at, at, 2, n % 100 = 2, 'i' || lpad(n::text, 7, '0'), CASE WHEN n % 9973 = 0 THEN 'seldom' ELSE 'bot' || n % 3 END,
	CASE WHEN n % 10007 = 0 THEN 'rare' WHEN n % 7 = 0 THEN 'mail' ELSE 'pay' END, 'run' || n / 5,
	CASE n % 100 WHEN 1 THEN 'dead' WHEN 2 THEN 'unknown' WHEN 3 THEN 'failed' ELSE 'succeeded' END,
	CASE n % 100 WHEN 1 THEN 'exhausted' WHEN 3 THEN 'semantic' ELSE '' END, 'rec' || n, sha256(n::text::bytea),
	'\x01000000ffdb8ff9ce0300'::bytea || ('{"attempts":[{"warrant":"first","token":1,"began":"2020-01-01T00:00:00Z","deadline":"2020-01-01T00:00:30Z","ended":"2020-01-01T00:00:01Z","verdict":"'
		|| CASE n % 100 WHEN 1 THEN 'transient"}],"error":{"code":"exhausted","message":"it kept failing"}}' ELSE 'succeeded"}]}' END)::bytea,
	'{"id":"rec"}'
FROM generate_series(1, COUNT) n, LATERAL (SELECT timestamptz 'START' + n / 50 * interval '1s') t (at);
INSERT INTO payloads SELECT id, '{}', '{"amount":100}', '' FROM intents;
INSERT INTO dedupe SELECT id, agent, run, tool, fingerprint FROM intents;
INSERT INTO journal SELECT created_at, 0, 2, id, state, '[{"n":1,"source":"response","finding":"succeeded","status":200}]' FROM intents;
INSERT INTO cases SELECT created_at, due, false, true, 'case-' || id, 'unknown_outcome', 'finance', '', tool, id, '',
	json_build_object('id', 'case-' || id, 'kind', 'unknown_outcome', 'role', 'finance', 'due_at', due, 'subject', id, 'summary', 'It may have happened.')::text::bytea
	FROM intents, LATERAL (SELECT created_at + interval '30 days') d (due) WHERE waits;
ANALYZE intents, payloads, dedupe, journal, cases`

// Fill writes intents straight into a namespace that is migrated and empty, for
// reads that need many. It then runs any further statements there.
//
// Their ids are i0000001 and on, 50 to each second from start, as batches would
// have them. One in 100 is dead, one unknown with a case for the role finance,
// and one failed. Most are for the tool pay, and the rest for mail or rare.
func (s *Stack) Fill(t testing.TB, count int, start time.Time, more ...string) {
	t.Helper()
	sql := strings.NewReplacer("COUNT", strconv.Itoa(count), "START", start.Format(time.RFC3339)).Replace(fill)
	if _, err := s.Pool(t).Exec(t.Context(), strings.Join(append([]string{"SET LOCAL search_path = " + s.Namespace, sql}, more...), ";")); err != nil {
		t.Fatal(err)
	}
}
