-- What makes the outcome of a tool's transaction knowable. An attempt writes its
-- row first, and commits it with its effect. A row with no result is a fence: no
-- attempt up to that number can commit any more. Rows stay for good.
-- A tool may have made the table already, if this was once only its database.
CREATE TABLE IF NOT EXISTS receipts (
    key     uuid PRIMARY KEY,
    attempt integer NOT NULL,
    at      timestamptz NOT NULL DEFAULT now(),
    result  bytea
);
