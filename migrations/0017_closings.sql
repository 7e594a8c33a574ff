-- The console lists closed cases in order of closing. The first release leaves closed_at null, so its cases go by when they opened.
ALTER TABLE cases ADD COLUMN closed_at timestamptz;
CREATE INDEX cases_by_closing ON cases (coalesce(closed_at, opened_at)) WHERE NOT open;

-- The last repair that wrote anything back, or that an admin accepted.
ALTER TABLE incarnation ADD COLUMN repaired_at timestamptz, ADD COLUMN repair jsonb;
