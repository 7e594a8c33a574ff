-- The application's own outbox. All of this may be run again, and alone, since
-- `semel relay` installs it in a database that has no other table of Semel's.

-- What publish wrote, until its admission is confirmed.
CREATE TABLE IF NOT EXISTS intake (
    id         uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    n          bigint GENERATED ALWAYS AS IDENTITY, -- orders a batch; rows commit out of order, so it is no cursor
    written_at timestamptz NOT NULL DEFAULT statement_timestamp(),
    due_at     timestamptz NOT NULL DEFAULT statement_timestamp(), -- the end of a relay's lease
    tries      integer NOT NULL DEFAULT 0,
    agent      text COLLATE "C" NOT NULL,
    body       bytea NOT NULL CHECK (length(body) <= 524288)
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 10000);

CREATE INDEX IF NOT EXISTS intake_due ON intake (due_at, n);
CREATE INDEX IF NOT EXISTS intake_leased ON intake (n) WHERE tries IN (1, 2);

-- Who may publish as whom. A regrole follows a rename, and does not pass to a
-- new role that takes a dropped one's name.
CREATE TABLE IF NOT EXISTS publishers (
    agent   text COLLATE "C" NOT NULL,
    grantee regrole NOT NULL,
    PRIMARY KEY (agent, grantee)
);

-- The functions keep this path. Unless pg_temp is named last it is searched
-- first, and a caller's temporary table would stand in for publishers.
SELECT set_config('search_path', format('%I, pg_temp', current_schema()), true);

CREATE OR REPLACE FUNCTION check_agent(agent text) RETURNS void
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    IF agent IS NULL OR agent = '_' OR length(agent) NOT BETWEEN 1 AND 100
        OR agent COLLATE "C" ~ $re$[.*>\u0001-\u0020\u007f-\u00a0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000]$re$ THEN
        RAISE invalid_parameter_value USING MESSAGE = format(
            '%s cannot name an agent; use one word of up to 100 characters with no ".", "*" or ">", other than "_"',
            coalesce(to_json(left(agent, 120))::text, 'NULL'));
    END IF;
END $$;

CREATE OR REPLACE FUNCTION publish(agent text, intent_json text) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
DECLARE
    -- Here current_user is the definer, and session_user knows nothing of SET ROLE.
    caller name := coalesce(nullif(current_setting('role'), 'none'), session_user);
    message bytea := convert_to(intent_json, 'UTF8');
BEGIN
    PERFORM check_agent(agent);
    IF NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = current_schema() AND pg_has_role(caller, nspowner, 'USAGE'))
        AND NOT EXISTS (SELECT FROM publishers p WHERE p.agent = publish.agent AND pg_has_role(caller, p.grantee::oid, 'USAGE')) THEN
        RAISE insufficient_privilege USING MESSAGE = format(
            'the role %I may not publish as the agent %L; the owner of the schema can allow it with SELECT %I.grant_publish(%L, %L)',
            caller, agent, current_schema(), quote_ident(caller), agent);
    END IF;
    IF message IS NULL THEN
        RAISE null_value_not_allowed USING MESSAGE = 'the intent is NULL; give one JSON object, as text';
    END IF;
    IF length(message) > 524288 THEN
        RAISE program_limit_exceeded USING MESSAGE = 'the intent is larger than 512 KiB; store the bulk elsewhere and pass a reference to it';
    END IF;
    INSERT INTO intake (agent, body) VALUES (publish.agent, message);
END $$;

-- These two run with their caller's rights, so only the owner gets anywhere with them.
CREATE OR REPLACE FUNCTION grant_publish(grantee regrole, agent text) RETURNS void
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    PERFORM check_agent(agent);
    INSERT INTO publishers (agent, grantee) VALUES (grant_publish.agent, grant_publish.grantee) ON CONFLICT DO NOTHING;
    EXECUTE format('GRANT USAGE ON SCHEMA %I TO %s', current_schema(), grantee);
END $$;

CREATE OR REPLACE FUNCTION revoke_publish(grantee regrole, agent text) RETURNS boolean
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    DELETE FROM publishers p WHERE p.agent = revoke_publish.agent AND p.grantee = revoke_publish.grantee;
    RETURN FOUND;
END $$;

-- It checks its caller itself, whatever the database's default privileges are.
GRANT EXECUTE ON FUNCTION publish(text, text) TO PUBLIC;
