-- Whom the provider vouched for in a single sign-on. Both are null for a sign-in by token.
ALTER TABLE sessions ADD COLUMN subject text COLLATE "C", ADD COLUMN groups text[];

-- The name that each person had at their first sign-on. It never changes, so that nobody approves twice under two names.
CREATE TABLE people (
    issuer  text COLLATE "C" NOT NULL,
    subject text COLLATE "C" NOT NULL,
    name    text COLLATE "C" NOT NULL,
    PRIMARY KEY (issuer, subject),
    UNIQUE (issuer, name)
);
