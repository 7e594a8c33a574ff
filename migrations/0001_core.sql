-- Every id that was ever readable. Rows stay for good, so that no redelivery
-- can run what was called final.
CREATE TABLE dedupe (
    id          text COLLATE "C" PRIMARY KEY,
    agent       text COLLATE "C" NOT NULL,
    run         text COLLATE "C" NOT NULL,
    tool        text COLLATE "C" NOT NULL, -- empty for a plan
    fingerprint bytea NOT NULL CHECK (length(fingerprint) = 32),
    final_state text -- set when the rest is pruned
);

-- What intents are found by: twins, refusals in a run, followers. Most rows
-- here and in intents are updated once, which costs least within their own page.
CREATE TABLE marks (
    mark   uuid NOT NULL,
    since  timestamptz NOT NULL,
    until  timestamptz,
    intent text COLLATE "C" NOT NULL,
    PRIMARY KEY (mark, since, intent)
) WITH (fillfactor = 50);

-- What agents and providers wrote is bytea: text and jsonb reject NUL, and
-- jsonb rewrites numbers.
CREATE TABLE payloads (
    id     text COLLATE "C" PRIMARY KEY,
    raw    bytea NOT NULL,
    args   bytea NOT NULL,
    reason bytea NOT NULL
);

CREATE TABLE intents (
    created_at timestamptz NOT NULL,
    updated_at timestamptz NOT NULL,
    call_at    timestamptz, -- work for an executor that has the tool
    check_at   timestamptz, -- work for any executor
    version    integer NOT NULL CHECK (version > 0),
    waits      boolean NOT NULL, -- it has an open case
    id         text COLLATE "C" PRIMARY KEY,
    agent      text COLLATE "C" NOT NULL,
    tool       text COLLATE "C" NOT NULL,
    run        text COLLATE "C" NOT NULL,
    state      text COLLATE "C" NOT NULL,
    code       text COLLATE "C" NOT NULL,
    reference  text COLLATE "C" NOT NULL,
    fingerprint bytea NOT NULL,
    facts      bytea NOT NULL, -- attempts and marks in binary, then any other facts as JSON
    result     bytea,
    CONSTRAINT state_is_known CHECK (state = ANY ('{held,ready,running,pending,unknown,dead,succeeded,failed,duplicate}')),
    CONSTRAINT failure_has_a_code CHECK ((state IN ('failed', 'dead')) = (code <> '')),
    CONSTRAINT nothing_is_forgotten CHECK (state IN ('succeeded', 'failed', 'duplicate', 'dead')
        OR waits OR call_at IS NOT NULL OR check_at IS NOT NULL)
) WITH (fillfactor = 45, autovacuum_vacuum_scale_factor = 0.02);

CREATE INDEX intents_to_call ON intents (tool, call_at) WHERE call_at IS NOT NULL;
CREATE INDEX intents_to_check ON intents (check_at) WHERE check_at IS NOT NULL;
CREATE INDEX intents_by_state ON intents (state, created_at);
-- Few intents run at once, and every one would pay for three more entries.
CREATE INDEX intents_by_tool ON intents (tool, state, created_at) WHERE state <> 'running';
CREATE INDEX intents_by_agent ON intents (agent, state, created_at) WHERE state <> 'running';
CREATE INDEX intents_by_run ON intents (run, state, created_at) WHERE run <> '' AND state <> 'running';
CREATE INDEX intents_by_reference ON intents (reference) WHERE reference <> '';

CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE check_violation USING MESSAGE = TG_ARGV[0];
END $$;

-- AFTER, since BEFORE would lock and log every row once more.
CREATE TRIGGER final_stays_final AFTER UPDATE ON intents FOR EACH ROW
    WHEN (OLD.state IN ('succeeded', 'failed', 'duplicate') AND NEW.state <> OLD.state)
    EXECUTE FUNCTION refuse('a final state never changes');

CREATE TABLE plans (
    created_at timestamptz NOT NULL,
    updated_at timestamptz NOT NULL,
    version    integer NOT NULL CHECK (version > 0),
    id         text COLLATE "C" PRIMARY KEY,
    agent      text COLLATE "C" NOT NULL,
    state      text COLLATE "C" NOT NULL
        CHECK (state IN ('running', 'stalled', 'undoing', 'succeeded', 'undone', 'failed')),
    facts      bytea NOT NULL -- JSON
);

-- One row for each version of an intent or plan. The key rejects a stale write.
CREATE TABLE journal (
    at      timestamptz NOT NULL,
    token   bigint NOT NULL, -- the commit's, by which its writer learns whether it took
    version integer NOT NULL,
    id      text COLLATE "C" NOT NULL,
    state   text NOT NULL,
    notes   bytea, -- JSON
    PRIMARY KEY (id, version)
);

CREATE TRIGGER journal_is_append_only BEFORE UPDATE ON journal
    EXECUTE FUNCTION refuse('the journal is append-only');

CREATE TABLE cases (
    opened_at timestamptz NOT NULL,
    due_at    timestamptz NOT NULL,
    overdue   boolean NOT NULL,
    open      boolean NOT NULL,
    id        text COLLATE "C" PRIMARY KEY,
    kind      text COLLATE "C" NOT NULL,
    role      text COLLATE "C" NOT NULL,
    escalate_to text COLLATE "C" NOT NULL,
    tool      text COLLATE "C" NOT NULL,
    subject   text COLLATE "C" NOT NULL,
    topic     text COLLATE "C" NOT NULL, -- empty if an intent or plan owns the case
    facts     bytea NOT NULL -- JSON
);

CREATE INDEX cases_by_age ON cases (open, opened_at);
CREATE INDEX cases_to_escalate ON cases (due_at) WHERE open AND NOT overdue;
CREATE INDEX cases_by_topic ON cases (topic, open, opened_at) WHERE topic <> '';
CREATE INDEX cases_by_subject ON cases (subject, open, opened_at);

-- The tools that executors have offered, for the executors that lack them.
CREATE TABLE tools (
    name       text COLLATE "C" PRIMARY KEY,
    offered_at timestamptz NOT NULL,
    facts      bytea NOT NULL -- JSON
) WITH (fillfactor = 50);

CREATE TABLE outbox (
    id          uuid NOT NULL, -- version 7, so in order of writing
    due_at      timestamptz NOT NULL,
    tries       integer NOT NULL DEFAULT 0,
    destination text COLLATE "C" NOT NULL,
    subject     text NOT NULL,
    header      bytea, -- JSON
    body        bytea NOT NULL,
    packed      boolean NOT NULL DEFAULT false, -- the body is compressed
    PRIMARY KEY (destination, id)
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 10000);

-- Messages that could not be read as an intent or a plan.
CREATE TABLE dead_letters (
    id          text COLLATE "C" PRIMARY KEY,
    received_at timestamptz NOT NULL,
    agent       text COLLATE "C" NOT NULL,
    subject     text NOT NULL,
    reason      text NOT NULL,
    body        bytea NOT NULL,
    closed_at   timestamptz,
    closed_as   text CHECK (closed_as IN ('replay', 'discard')),
    closed_by   text,
    note        text
);

CREATE INDEX dead_letters_open ON dead_letters (received_at, id) WHERE closed_at IS NULL;
