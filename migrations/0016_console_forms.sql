-- The forms that each sign-in has sent, so that one which comes twice acts once, on whichever executors it lands.
CREATE TABLE submissions (
    session  bytea NOT NULL, -- the hash of its cookie
    key      text COLLATE "C" NOT NULL,
    began_at timestamptz NOT NULL,
    answer   bytea, -- null while it is under way, and then encrypted with the cookie
    PRIMARY KEY (session, key)
);

CREATE INDEX submissions_by_age ON submissions (began_at);

-- The unreadable messages that have been dealt with, which the console lists and pruning deletes.
CREATE INDEX dead_letters_closed ON dead_letters (closed_at) WHERE closed_at IS NOT NULL;
