-- The audit trail: what people did. Pruning leaves it.
CREATE TABLE audit (
    at       timestamptz NOT NULL,
    id       text COLLATE "C" PRIMARY KEY,
    operator text COLLATE "C" NOT NULL,
    action   text COLLATE "C" NOT NULL,
    subject  text COLLATE "C" NOT NULL,
    agent    text COLLATE "C" NOT NULL,
    tool     text COLLATE "C" NOT NULL,
    note     text NOT NULL,
    detail   text NOT NULL,
    about    uuid[] NOT NULL -- marks, and never the values
);

CREATE INDEX audit_by_time ON audit (at);
CREATE INDEX audit_by_operator ON audit (operator, at);
CREATE INDEX audit_by_agent ON audit (agent, at);
CREATE INDEX audit_by_tool ON audit (tool, at);

-- A note may name a person, so an erasure may change that.
CREATE TRIGGER audit_is_append_only BEFORE UPDATE OF at, id, operator, action, subject, agent, tool, detail ON audit
    EXECUTE FUNCTION refuse('the audit trail is append-only');

-- This finds the entries about a value in order of time, which an index on the array could not.
CREATE TABLE audit_about (
    mark uuid NOT NULL,
    at   timestamptz NOT NULL,
    id   text COLLATE "C" NOT NULL,
    PRIMARY KEY (mark, at, id)
);
