-- The configuration that the audit trail last recorded, with which a starting executor compares its own.
-- The outline has a digest of each part. No secret goes into one.
CREATE TABLE configuration (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    revision text NOT NULL,
    outline  jsonb NOT NULL
);
