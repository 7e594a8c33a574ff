package ledger

import (
	"math/big"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/semelhq/semel/dedupe"
	"github.com/semelhq/semel/internal/core/record"
)

// SpentSince is what the account a has spent after the time w.since. It corrects the running total by the few spends between that and its own time.
const SpentSince = `a.total + coalesce((SELECT sum(CASE WHEN at > a.through THEN -amount ELSE amount END) FROM {schema}.spends
	WHERE account = a.id AND at > least(a.through, w.since) AND at <= greatest(a.through, w.since)), 0)`

// Every one of these runs under the locks of its accounts.
const (
	wantedWindows = `(SELECT id, statement_timestamp() - make_interval(secs => seconds) AS since, place
		FROM unnest($1::uuid[], $2::float8[]) WITH ORDINALITY given (id, seconds, place)) w`
	givenSpends = `unnest($1::uuid[], $2::timestamptz[], $3::text[], $4::text[]) given (account, at, intent, amount)`

	selectSpent    = `SELECT w.place, (` + SpentSince + `)::text FROM ` + wantedWindows + `, LATERAL (SELECT * FROM {schema}.accounts WHERE id = w.id LIMIT 1) a`
	insertAccounts = `INSERT INTO {schema}.accounts (id, budget, per) SELECT * FROM unnest($1::uuid[], $2::text[], $3::text[])
		ON CONFLICT (id) DO UPDATE SET per = excluded.per WHERE (accounts.per = '` + record.ErasedText + `') <> (excluded.per = '` + record.ErasedText + `')`
	moveAccounts = `UPDATE {schema}.accounts a SET total = ` + SpentSince + `, through = w.since FROM ` + wantedWindows + ` WHERE a.id = ANY(ARRAY[w.id])`
	addSpends    = `WITH changed AS (INSERT INTO {schema}.spends SELECT account, at, intent, amount::numeric FROM ` + givenSpends + ` ON CONFLICT DO NOTHING RETURNING *)
		UPDATE {schema}.accounts a SET total = total + ` + sumOfChanged
	releaseSpends = `WITH changed AS (DELETE FROM {schema}.spends s USING ` + givenSpends + `
			WHERE s.account = ANY(ARRAY[given.account]) AND s.at = given.at AND s.intent = given.intent RETURNING s.*)
		UPDATE {schema}.accounts a SET total = total - ` + sumOfChanged
	sumOfChanged = `(SELECT coalesce(sum(amount), 0) FROM changed WHERE account = a.id AND at > a.through) WHERE id = ANY($1::uuid[])`
)

func (r *reader) loadAccounts() {
	keys := column(r.named(record.AccountKey), record.AccountKey.Of)
	if len(keys) == 0 {
		return
	}
	accounts, windows := splitAccountKeys(keys)
	r.batch.Queue(r.sql(selectSpent), accounts, windows).Query(func(rows pgx.Rows) error {
		var place int
		var text string
		_, err := pgx.ForEachRow(rows, []any{&place, &text}, func() error {
			spent, _ := new(big.Rat).SetString(text) // It is a sum of decimals.
			r.snap.SetSpent(keys[place-1], spent)
			return nil
		})
		return err
	})
}

func splitAccountKeys(keys []record.Key) (accounts [][16]byte, seconds []float64) {
	for _, key := range keys {
		account, window := key.Account()
		accounts = append(accounts, account)
		seconds = append(seconds, window.Seconds())
	}
	return accounts, seconds
}

// writeSpends releases each spend that the commit mentions, and then adds those that it leaves standing.
func (w *writer) writeSpends() {
	type row struct {
		account dedupe.Mark
		at      time.Time
		intent  string
	}
	var released, added []record.SpendChange
	var accounts []record.Spend
	seen := map[row]bool{}
	for _, change := range slices.Backward(w.commit.Spends) {
		this := row{change.Account, change.At.UTC(), change.Intent}
		if change.Released {
			released = append(released, change)
		} else if !seen[this] {
			added = append(added, change)
		}
		seen[this] = true
		if !slices.ContainsFunc(accounts, func(other record.Spend) bool { return other.Account == change.Account }) {
			accounts = append(accounts, change.Spend)
		}
	}
	accounts = w.withErasedAccounts(accounts)
	if len(accounts) == 0 {
		return
	}
	ids, windows := splitAccountKeys(column(accounts, record.Spend.Key))
	w.batch.Queue(w.sql(insertAccounts), ids, column(accounts, func(s record.Spend) string { return s.Budget }), column(accounts, func(s record.Spend) string { return s.Per }))
	w.queueSpends(releaseSpends, released)
	w.queueSpends(addSpends, added)
	w.batch.Queue(w.sql(moveAccounts), ids, windows)
}

// withErasedAccounts adds the accounts whose names an erasure has taken from an intent. Each gets its name back when another intent spends from it.
func (w *writer) withErasedAccounts(accounts []record.Spend) []record.Spend {
	for _, it := range w.commit.Intents.All() {
		for _, spend := range it.Spends {
			if spend.Per == record.ErasedText {
				accounts = slices.DeleteFunc(accounts, func(other record.Spend) bool { return other.Account == spend.Account })
				accounts = append(accounts, spend)
			}
		}
	}
	return accounts
}

func (w *writer) queueSpends(statement string, rows []record.SpendChange) {
	type S = record.SpendChange
	if len(rows) > 0 {
		w.batch.Queue(w.sql(statement),
			column(rows, func(s S) [16]byte { return s.Account }),
			column(rows, func(s S) pgtype.Timestamptz { return infinityIfZero(s.At) }),
			column(rows, func(s S) string { return s.Intent }),
			column(rows, func(s S) string { return s.Amount }))
	}
}

func infinityIfZero(at time.Time) pgtype.Timestamptz {
	if at.IsZero() {
		return pgtype.Timestamptz{InfinityModifier: pgtype.Infinity, Valid: true}
	}
	return pgtype.Timestamptz{Time: at, Valid: true}
}
