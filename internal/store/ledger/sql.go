package ledger

import (
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/semelhq/semel/internal/core/rules"
)

// settings hold for one transaction, so they work behind a pooler. A frozen
// executor loses its locks, and a commit is durable whatever the server's
// default. Every statement here wants an index and a nested loop; pinning that
// spares the planning, and a plan that was cached while a table was empty.
const settings = `SELECT clock_timestamp() AS began, concat(
	set_config('idle_in_transaction_session_timeout', '5s', true),
	set_config('lock_timeout', '10s', true),
	set_config('synchronous_commit', coalesce(nullif(current_setting('synchronous_commit'), 'off'), 'on'), true),
	` + pinPlans + `) AS settings`

const pinPlans = `set_config('plan_cache_mode', 'force_generic_plan', true), set_config('jit', 'off', true),
	set_config('enable_seqscan', 'off', true), set_config('enable_bitmapscan', 'off', true),
	set_config('enable_hashjoin', 'off', true), set_config('enable_mergejoin', 'off', true)`

// lock makes the settings, then takes the locks, and reads the clock before and
// after. The array is hidden from the planner, which would plan anew for each.
const lock = `SELECT began, clock_timestamp() FROM (` + settings + ` OFFSET 0) s, LATERAL (
	SELECT count(pg_advisory_xact_lock(id)) AS n FROM unnest((SELECT $1::bigint[])) id WHERE s.settings IS NOT NULL) locked WHERE n >= 0`

const evictFrozen = `SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid)
	WHERE locktype = 'advisory' AND granted AND objsubid = 1 AND (classid::bigint << 32 | objid::bigint) = ANY($1::bigint[])
	AND datname = current_database() AND wait_event_type = 'Client' AND xact_start < now() - interval '10s'`

// IntentColumns is what [ScanIntent] reads, from intents as i and payloads as p.
const IntentColumns = `i.id, i.agent, i.tool, i.run, i.fingerprint, i.state, i.version, i.created_at, i.updated_at,
	i.call_at, i.ask_at, i.check_at, i.reference, i.result, i.facts, p.raw, p.args, p.reason`

type statements struct {
	loadIntents, loadVersions, loadFamilies, loadWaiting, loadPlans, loadCases, loadTopics, loadTools, loadFlows string

	insertPayloads, insertIntents, updateIntents, writePlans, writeCases, writeTools, writeFlows, appendJournal string

	readBack, due, probe, abandoned string

	prune pruneStatements
}

func newStatements(schema string) *statements {
	in := strings.NewReplacer("{schema}", pgx.Identifier{schema}.Sanitize()).Replace
	const payload = `, LATERAL (SELECT * FROM {schema}.payloads WHERE id = i.id LIMIT 1) p`
	const changing = `$1::text[], $2::text[], $3::text[], $4::text[], $5::boolean[], $6::int[],
		$7::timestamptz[], $8::timestamptz[], $9::timestamptz[], $10::timestamptz[], $11::bytea[], $12::bytea[]`
	const names = `id, state, code, reference, waits, version, updated_at, call_at, ask_at, check_at, facts, result`
	return &statements{
		prune: newPruneStatements(in),

		loadIntents:  in(`SELECT ` + IntentColumns + ` FROM {schema}.intents i` + payload + ` WHERE i.id = ANY($1::text[])`),
		loadVersions: in(`SELECT id, version, updated_at FROM {schema}.intents WHERE id = ANY($1::text[])`),
		// What derives from an id begins with it and "~", the last character before DEL.
		loadFamilies: in(`SELECT ` + IntentColumns + ` FROM unnest($1::text[]) root,
			LATERAL (SELECT * FROM {schema}.intents WHERE id > root || '~' AND id < root || chr(127) OFFSET 0) i` + payload),
		loadWaiting: in(`SELECT ` + IntentColumns + ` FROM unnest($1::bytea[]) wanted, LATERAL (
			SELECT * FROM {schema}.intents WHERE fingerprint = wanted AND state = 'ready' AND ask_at IS NULL
			ORDER BY created_at DESC LIMIT ` + strconv.Itoa(rules.MaxWaiting) + `) i` + payload),
		loadPlans: in(`SELECT i.id, i.agent, i.state, i.version, i.created_at, i.updated_at, i.facts, p.raw
			FROM {schema}.plans i` + payload + ` WHERE i.id = ANY($1::text[])`),
		loadCases: in(`SELECT id, facts FROM {schema}.cases WHERE id = ANY($1::text[])`),
		loadTopics: in(`SELECT c.id, c.facts FROM unnest($1::text[]) wanted, LATERAL (
			SELECT * FROM {schema}.cases WHERE topic = wanted AND topic <> '' ORDER BY open DESC, opened_at DESC LIMIT 1) c`),
		loadTools: in(`SELECT name, offered_at, facts FROM {schema}.tools WHERE name = ANY($1::text[])`),
		loadFlows: in(`SELECT tool, facts FROM {schema}.flows WHERE tool = ANY($1::text[])`),

		insertPayloads: in(`INSERT INTO {schema}.payloads (id, raw, args, reason)
			SELECT id, raw, coalesce(args, ''), coalesce(reason, '')
			FROM unnest($1::text[], $2::bytea[], $3::bytea[], $4::bytea[]) new (id, raw, args, reason)`),
		insertIntents: in(`INSERT INTO {schema}.intents (` + names + `, agent, tool, run, fingerprint, created_at)
			SELECT * FROM unnest(` + changing + `, $13::text[], $14::text[], $15::text[], $16::bytea[], $17::timestamptz[])`),
		// Given a plain equality and a table that was tiny when last analyzed, the planner walks the whole index.
		updateIntents: in(`UPDATE {schema}.intents i SET state = n.state, code = n.code, reference = n.reference, waits = n.waits,
				version = n.version, updated_at = n.updated_at, call_at = n.call_at, ask_at = n.ask_at, check_at = n.check_at,
				facts = n.facts, result = n.result
			FROM unnest(` + changing + `) n (` + names + `) WHERE i.id = ANY(ARRAY[n.id])`),
		writePlans: in(`INSERT INTO {schema}.plans (id, agent, state, version, created_at, updated_at, facts)
			SELECT * FROM unnest($1::text[], $2::text[], $3::text[], $4::int[], $5::timestamptz[], $6::timestamptz[], $7::bytea[])
			ON CONFLICT (id) DO UPDATE SET state = excluded.state, version = excluded.version, updated_at = excluded.updated_at, facts = excluded.facts`),
		writeCases: in(`INSERT INTO {schema}.cases (id, kind, role, escalate_to, tool, subject, topic, opened_at, due_at, overdue, open, facts)
			SELECT * FROM unnest($1::text[], $2::text[], $3::text[], $4::text[], $5::text[], $6::text[], $7::text[],
				$8::timestamptz[], $9::timestamptz[], $10::boolean[], $11::boolean[], $12::bytea[])
			ON CONFLICT (id) DO UPDATE SET overdue = excluded.overdue, open = excluded.open, facts = excluded.facts`),
		writeTools: in(`INSERT INTO {schema}.tools (name, offered_at, facts)
			SELECT * FROM unnest($1::text[], $2::timestamptz[], $3::bytea[]) ORDER BY 1
			ON CONFLICT (name) DO UPDATE SET offered_at = excluded.offered_at, facts = excluded.facts`),
		writeFlows: in(`INSERT INTO {schema}.flows (tool, stopped, facts) SELECT * FROM unnest($1::text[], $2::boolean[], $3::bytea[])
			ON CONFLICT (tool) DO UPDATE SET stopped = excluded.stopped, facts = excluded.facts`),
		appendJournal: in(`INSERT INTO {schema}.journal (id, version, at, state, notes, token)
			SELECT *, $6::bigint FROM unnest($1::text[], $2::int[], $3::timestamptz[], $4::text[], $5::bytea[])`),

		readBack: in(`SELECT EXISTS (SELECT FROM {schema}.journal WHERE id = $1 AND version = $2 AND token = $3)`),
		// One statement, since an idle executor runs it every second. Asks come first, so that no backlog holds them up.
		due: in(`SELECT kind, id, tool, at, facts, statement_timestamp() FROM (
			SELECT 'call' AS kind, i.id, i.tool, i.call_at AS at, NULL::bytea AS facts FROM unnest($1::text[], $2::int[]) wanted (tool, most), LATERAL (
				SELECT id, tool, call_at FROM {schema}.intents
				WHERE tool = wanted.tool AND call_at <= now() + make_interval(secs => $3) AND id <> ALL($5::text[]) ORDER BY call_at LIMIT wanted.most) i
			UNION ALL SELECT 'ask', i.id, i.tool, i.ask_at, NULL FROM unnest($1::text[], $2::int[]) wanted (tool, most), LATERAL (
				SELECT id, tool, ask_at FROM {schema}.intents
				WHERE tool = wanted.tool AND ask_at <= now() + make_interval(secs => $3) AND id <> ALL($5::text[]) ORDER BY ask_at LIMIT wanted.most) i
			UNION ALL (SELECT 'check', id, tool, check_at, NULL FROM {schema}.intents
				WHERE check_at <= now() + make_interval(secs => $3) AND id <> ALL($5::text[]) ORDER BY check_at LIMIT $4)
			UNION ALL (SELECT 'case', id, tool, due_at, NULL FROM {schema}.cases
				WHERE open AND NOT overdue AND due_at <= now() + make_interval(secs => $3) AND id <> ALL($5::text[]) ORDER BY due_at LIMIT $4)
			UNION ALL SELECT 'flow', '', tool, now(), facts FROM {schema}.flows WHERE tool > '' AND (stopped OR tool = ANY($1::text[]))
			) due ORDER BY kind <> 'ask', at`),
		probe: in(`SELECT id FROM (SELECT id, agent, version, created_at FROM {schema}.intents
				WHERE tool = $1 AND call_at <= now() AND (ask_at IS NULL OR ask_at > call_at) AND id <> ALL($4::text[]) ORDER BY call_at LIMIT 100000) due
			ORDER BY agent <= $2, agent, version, CASE WHEN $3 THEN created_at END DESC, created_at LIMIT 1`),
		abandoned: in(`SELECT i.id FROM {schema}.tools t, LATERAL (
				SELECT id FROM {schema}.intents WHERE tool = t.name AND call_at <= now() AND NOT waits ORDER BY call_at LIMIT $2) i
			WHERE t.offered_at < now() - make_interval(secs => $1) LIMIT $2`),
	}
}
