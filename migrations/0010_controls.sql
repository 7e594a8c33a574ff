-- The agents that have ever been stopped.
CREATE TABLE agents (
    name    text COLLATE "C" PRIMARY KEY,
    stopped boolean NOT NULL,
    facts   bytea NOT NULL -- JSON
);

CREATE INDEX agents_stopped ON agents (name) WHERE stopped;

-- What intents take from budgets. Rows outlast pruning.
CREATE TABLE spends (
    account uuid NOT NULL,
    at      timestamptz NOT NULL, -- 'infinity' while the outcome is open
    intent  text COLLATE "C" NOT NULL,
    amount  numeric NOT NULL CHECK (amount >= 0),
    PRIMARY KEY (account, at, intent)
);

-- A running total, so that no attempt has to add up a whole window.
CREATE TABLE accounts (
    id      uuid PRIMARY KEY,
    through timestamptz NOT NULL DEFAULT '-infinity',
    total   numeric NOT NULL DEFAULT 0, -- of its spends that are later than "through"
    budget  text COLLATE "C" NOT NULL,
    per     text NOT NULL
) WITH (fillfactor = 30);

CREATE INDEX accounts_by_budget ON accounts (budget);

-- The first release knows no budget, second approver, amendment or stop, and drops the facts that it does not know.
-- It never sets "written", so that is the intent's version only if a later release wrote it.
ALTER TABLE intents ADD COLUMN written integer, ADD COLUMN guarded boolean NOT NULL DEFAULT false;
ALTER TABLE tools ADD COLUMN controlled boolean NOT NULL DEFAULT false;

-- This runs as its owner, because the role of the first release's executors may have no right on the new table.
CREATE FUNCTION refuse_uncontrolled() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    controlled boolean := NEW.guarded;
BEGIN
    IF NOT controlled THEN
        EXECUTE format('SELECT EXISTS (SELECT FROM %1$I.tools WHERE name = $1 AND controlled) OR EXISTS (SELECT FROM %1$I.agents WHERE name = $2 AND stopped)', TG_TABLE_SCHEMA)
            INTO controlled USING NEW.tool, NEW.agent;
    END IF;
    IF controlled THEN
        RAISE check_violation USING MESSAGE = format(
            'this executor is too old for the budget, approvers, amendment, erasure or stop that %L is under; upgrade it, or leave the intent to a newer one', NEW.id);
    END IF;
    RETURN NULL;
END $$;

-- Nobody else may put it on a table of their own, where it would read their schema with the owner's rights.
REVOKE ALL ON FUNCTION refuse_uncontrolled() FROM PUBLIC;

CREATE TRIGGER controls_hold AFTER INSERT OR UPDATE ON intents FOR EACH ROW
    WHEN (NEW.written IS DISTINCT FROM NEW.version AND (NEW.guarded OR NEW.state = 'running'))
    EXECUTE FUNCTION refuse_uncontrolled();
