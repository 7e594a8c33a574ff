-- The console's sign-ins. A row holds only the hash of its cookie, so it lets nobody in.
CREATE TABLE sessions (
    hash       bytea PRIMARY KEY,
    expires_at timestamptz NOT NULL,
    operator   text COLLATE "C" NOT NULL
);

-- Inboxes, the most urgent case first: everyone's, a role's, and what has been escalated to it.
CREATE INDEX cases_overdue ON cases (due_at) WHERE open AND overdue; -- cases_to_escalate has the rest
CREATE INDEX cases_of_role ON cases (role, due_at) WHERE open;
CREATE INDEX cases_escalated ON cases (escalate_to, due_at) WHERE open AND overdue;
