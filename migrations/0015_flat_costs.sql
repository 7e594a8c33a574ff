-- Notifications that have backed off must cost nothing until they are due. JetStream's messages pay for no entry.
-- The destination is in an expression that the primary key lacks, so that each search can use only the index meant for it.
CREATE INDEX outbox_by_due_time ON outbox ((destination || ''), (tries > 0), due_at, id) WHERE destination || '' <> '';

-- Holds that have lapsed, and were so many under one mark that they were moved out of the way.
-- Only an intent that was sent before one of them lapsed reads it.
CREATE TABLE lapsed_marks (
    mark   uuid NOT NULL,
    since  timestamptz NOT NULL,
    until  timestamptz NOT NULL,
    intent text COLLATE "C" NOT NULL,
    PRIMARY KEY (mark, until, intent)
);

-- The transaction that wrote an entry, by which an executor finds the steps of a plan that have changed since
-- it last read them. It is a default, so the first release's executors write it too.
ALTER TABLE journal ADD COLUMN xact xid8;
ALTER TABLE journal ALTER xact SET DEFAULT pg_current_xact_id();
CREATE INDEX journal_by_family ON journal (split_part(id, '~', 1), xact) WHERE strpos(id, '~') > 0;
