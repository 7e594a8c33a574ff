-- One row, which says which ledger this is and how its text is spelled.
CREATE TABLE identity (
    only_row        boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    id              uuid NOT NULL,
    server_encoding text NOT NULL, -- the database's, when the canary was written
    client_encoding text, -- what every connection must use, or NULL for the server's own, which converts nothing
    canary          text NOT NULL -- a letter outside ASCII, stored as it would be in an id
);

DO $$
DECLARE
    server text := current_setting('server_encoding');
    client text := nullif(nullif(current_setting('client_encoding'), server), 'SQL_ASCII');
BEGIN
    -- The ids that exist were written with this session's encoding, unless they
    -- show otherwise: Semel sends UTF-8, so each must convert back to that.
    IF client IS NOT NULL THEN
        BEGIN
            PERFORM count(convert(convert_to(id, client), 'UTF8', 'UTF8')) FROM dedupe;
        EXCEPTION WHEN character_not_in_repertoire OR untranslatable_character THEN
            client := NULL;
        END;
    END IF;

    -- The id comes from the microsecond at which the ledger began, so that a
    -- backup from before this migration gets the same one.
    INSERT INTO identity (id, server_encoding, client_encoding, canary)
    SELECT encode(substr(sha256(timestamptz_send(min(applied_at))), 1, 16), 'hex')::uuid,
           server, client, convert_from(decode('c3bc', 'hex'), coalesce(client, server))
    FROM migrations;
END $$;
