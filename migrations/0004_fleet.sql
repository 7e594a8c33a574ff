-- What the whole fleet shares about a tool: its pause, its breaker, and what counts against its limits.
CREATE TABLE flows (
    tool    text COLLATE "C" PRIMARY KEY,
    stopped boolean NOT NULL,
    facts   bytea NOT NULL -- JSON
) WITH (fillfactor = 10);

-- The part of call_at that is no attempt, and so stays due while a tool is stopped.
ALTER TABLE intents ADD COLUMN ask_at timestamptz;
CREATE INDEX intents_to_ask ON intents (tool, ask_at) WHERE ask_at IS NOT NULL;

-- An intent that waits on a stopped tool is a twin of an equal one.
CREATE INDEX intents_waiting ON intents (fingerprint, created_at) WHERE state = 'ready';
