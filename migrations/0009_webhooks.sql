-- What webhooks said about references that no intent had yet. A provider's
-- event can overtake its reply, and the reply then finds it here.
CREATE TABLE early_events (
    at        timestamptz NOT NULL,
    tool      text COLLATE "C" NOT NULL,
    reference text COLLATE "C" NOT NULL,
    finding   text COLLATE "C" NOT NULL,
    facts     bytea NOT NULL, -- JSON
    PRIMARY KEY (tool, reference, finding)
);

CREATE INDEX early_events_by_age ON early_events (at);
