package receipt

import (
	"context"
	"encoding/hex"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/semelhq/semel/intent"
)

// The statements here go as plain text, several to a message: that needs no
// prepared statement, and leaves no gap in which a lookup could freeze while it
// holds a lock. They hold only a UUID, numbers, hexadecimal and the namespace.

// guard is a cursor that COMMIT has to run, and that fails. Until it is closed,
// nobody can commit the transaction; and it can be closed in no other.
const (
	guardSetting = "semel.only_semel_commits_this_transaction"
	openGuard    = "DECLARE semel_guard CURSOR WITH HOLD FOR SELECT current_setting('" + guardSetting + "')"
	closeGuard   = "CLOSE semel_guard"
)

// exactText has the server write dates as ISO 8601 does, and floats with every digit. It leaves
// the order of day and month in DateStyle alone, since that says what an argument means.
const exactText = "SET LOCAL DateStyle = ISO; SET LOCAL extra_float_digits = 1"

func (b *Book) table() string { return pgx.Identifier{b.Namespace, "receipts"}.Sanitize() }

// limits has the server end a transaction whose executor has frozen: in a
// statement, between two, or with a reply unread. A shorter timeout of the role or
// the database stands. It also makes COMMIT durable.
func limits(ctx context.Context) string {
	left := time.Minute
	if deadline, ok := ctx.Deadline(); ok {
		left = max(time.Until(deadline), time.Millisecond) // 0 would mean no limit
	}
	return fmt.Sprintf(`SET LOCAL tcp_user_timeout = %[1]d;
		SELECT set_config(name, '%[1]d', true) FROM (VALUES ('statement_timeout'), ('idle_in_transaction_session_timeout')) timeouts (name)
		WHERE current_setting(name)::interval NOT BETWEEN '1 ms' AND '%[1]d ms';
		SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'`, left.Milliseconds())
}

func (b *Book) beginSQL(ctx context.Context) string {
	begin := "BEGIN"
	if b.Isolation != "" {
		begin += " ISOLATION LEVEL " + string(b.Isolation)
	}
	if b.ReadOnly {
		begin += " READ ONLY"
	}
	if b.ReadsText {
		begin += "; " + exactText
	}
	return begin + "; " + limits(ctx) + "; " + openGuard
}

// claimSQL gives a row only if the attempt may go on. It waits for any other
// transaction on the key. From the first the row is a receipt, and no fence.
func (b *Book) claimSQL(key string, attempt int) string {
	return fmt.Sprintf(`INSERT INTO %s AS r (key, attempt, result) VALUES ('%s', %d, '')
		ON CONFLICT (key) DO UPDATE SET attempt = excluded.attempt, at = excluded.at, result = excluded.result
		WHERE r.result IS NULL AND r.attempt < excluded.attempt RETURNING r.attempt`, b.table(), key, attempt)
}

func (b *Book) readSQL(key string) string {
	return fmt.Sprintf(`SELECT attempt, encode(result, 'hex') FROM %s WHERE key = '%s'`, b.table(), key)
}

// finishSQL is an upsert because an UPDATE reads the index, which would set
// unrelated serializable transactions against each other.
func (b *Book) finishSQL(key string, attempt int, result []byte) string {
	if b.ReadOnly {
		return closeGuard
	}
	return fmt.Sprintf(`%s; INSERT INTO %s (key, attempt, result) VALUES ('%s', %d, decode('%x', 'hex'))
		ON CONFLICT (key) DO UPDATE SET result = excluded.result`, closeGuard, b.table(), key, attempt, result)
}

// fenceSQL always writes, so it waits for an open transaction and then sees what
// that committed, and it fails on a replica, which may be behind.
func (b *Book) fenceSQL(ctx context.Context, call intent.Call) string {
	return fmt.Sprintf(`BEGIN ISOLATION LEVEL READ COMMITTED; %s;
		INSERT INTO %s AS r (key, attempt) VALUES ('%s', %d)
		ON CONFLICT (key) DO UPDATE SET attempt = CASE WHEN r.result IS NULL THEN greatest(r.attempt, excluded.attempt) ELSE r.attempt END
		RETURNING r.attempt, encode(r.result, 'hex'); COMMIT`, limits(ctx), b.table(), b.key(call), call.Attempt)
}

// createSQL takes the lock that migrations take. It asks for the schema only if
// that is missing, since a role may own one and yet lack the right to make one.
func (b *Book) createSQL(ctx context.Context) string {
	name := "'" + strings.ReplaceAll(b.Namespace, "'", "''") + "'"
	return fmt.Sprintf(`BEGIN ISOLATION LEVEL READ COMMITTED; %s; SELECT pg_advisory_xact_lock(hashtextextended('semel migrations ' || %[2]s, 0));
		DO $$ BEGIN IF NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = %[2]s) THEN CREATE SCHEMA %[3]s; END IF; END $$;
		CREATE TABLE IF NOT EXISTS %[4]s (key uuid PRIMARY KEY, attempt integer NOT NULL, at timestamptz NOT NULL DEFAULT now(), result bytea);
		COMMIT`, limits(ctx), name, pgx.Identifier{b.Namespace}.Sanitize(), b.table())
}

func unhex(text []byte) []byte {
	data, _ := hex.AppendDecode(nil, text) // the server wrote it
	return data
}
