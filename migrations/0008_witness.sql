-- One row, which says whether this run of the server has been compared with the witness.
-- It speaks only for the run, the transaction and the database that wrote it. After a restart
-- or a promotion "started" is another time, and after a restore "writer" is not the row's xmin.
-- CREATE DATABASE copies its template's rows with their xmin, but the copy has another oid.
CREATE TABLE incarnation (
    only_row     boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    started      timestamptz,
    writer       xid,
    database     oid,
    state        text NOT NULL CHECK (state IN ('new', 'open', 'comparing', 'unreadable', 'stopped', 'accepted')),
    why          text NOT NULL DEFAULT '',
    epoch        bigint NOT NULL DEFAULT 0, -- what the witness calls this incarnation
    stream       timestamptz, -- when the witness's stream was made
    through      bigint NOT NULL DEFAULT 0, -- this database has all that the stream has up to here
    repairer     bigint NOT NULL DEFAULT 0,
    repair_until timestamptz,
    accepted_by  text NOT NULL DEFAULT '',
    note         text NOT NULL DEFAULT ''
) WITH (fillfactor = 10);

INSERT INTO incarnation (state) VALUES ('new');

-- The commits that the witness may lack. A writer uses its row again once the witness has the commit before.
CREATE TABLE unwitnessed (
    id       bigint PRIMARY KEY,
    token    bigint NOT NULL,
    at       timestamptz NOT NULL,
    through  bigint NOT NULL, -- its copy can only come after this place in the stream
    commands integer NOT NULL,
    acted_on boolean NOT NULL, -- calls and answers went out without the witness
    keys     bytea NOT NULL -- what it changed
) WITH (fillfactor = 10, autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000);

ALTER TABLE unwitnessed ALTER keys SET STORAGE EXTERNAL;
