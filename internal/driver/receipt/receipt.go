// Package receipt owns the receipts table, which makes the outcome of a tool's
// transaction knowable: a receipt commits with the effect, and a fence keeps
// every attempt so far from committing. The `sql` kind and transactional Go
// tools share it.
package receipt

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/dedupe"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/text/plainjson"
	"github.com/semelhq/semel/tool"
)

// OwnDatabase is the identity of Semel's own database, by whatever address an executor reaches it.
const OwnDatabase = "own"

// Identity names another database by where it is, so that its credentials can rotate.
func Identity(config *pgconn.Config) string {
	database := cmp.Or(config.Database, config.User) // as the server does
	return fmt.Sprintf("%q %d %q", config.Host, config.Port, database)
}

// Pace is how a tool with receipts is looked up. One answer settles any doubt, so
// the owner hears only of a database that has given none for an hour.
func Pace(timeout time.Duration) *classifier.Lookup {
	return &classifier.Lookup{Every: 100 * time.Millisecond, EscalateAfter: time.Hour + 2*timeout, Transactional: true}
}

// A Book keeps one tool's receipts in one database. It is safe for concurrent use.
type Book struct {
	// Pool must not be the ledger's, which slow tools would starve.
	Pool func() (*pgxpool.Pool, error)
	// Database is [OwnDatabase], an [Identity], or a name that the tool's owner gave.
	Database string
	// Namespace is also the table's schema.
	Namespace string
	Tool      string
	// Isolation is the database's default, if empty.
	Isolation pgx.TxIsoLevel
	// Create allows the table to be made when it is found missing.
	Create bool
	// ReadOnly transactions have no effect to doubt, so they leave no receipt.
	ReadOnly bool
	// ReadsText says that the work passes on values as the server spells them, so no setting may round or restyle them.
	ReadsText bool
}

// Digest covers only where the receipt lies. A receipt or a fence speaks for an
// attempt whatever its statements were, so a tool may change while in doubt.
func (b *Book) Digest(call intent.Call) classifier.Digest {
	sum := sha256.Sum256(fmt.Appendf(nil, "receipt %q %q %q", b.Database, b.Namespace, call.ID))
	return classifier.Digest(sum[:])
}

// key is the intent's first. An operator asks for a new one to get past a provider's
// stored failure; none is stored here, so it could only get past a real receipt.
func (b *Book) key(call intent.Call) string {
	if len(call.Args.Raw()) == 0 { // They have been erased, and the intent has kept this key.
		return call.Key
	}
	return dedupe.Key(b.Namespace, call.ID, dedupe.OfCall(b.Tool, call.Args), 0)
}

// Lookup waits out any open transaction on the intent's key, then reads its
// receipt, or commits a fence against every attempt up to call.Attempt.
func (b *Book) Lookup(ctx context.Context, call intent.Call) tool.Answer {
	conn, err := b.acquire(ctx)
	if err != nil {
		return tool.Answer{Detail: err.Error()}
	}
	defer conn.Release()
	var row [][]byte
	err = b.withTable(ctx, conn.Conn(), func() (err error) {
		row, err = exec(ctx, conn.Conn(), b.fenceSQL(ctx, call))
		return err
	})
	if err != nil {
		return tool.Answer{Detail: err.Error()}
	}
	switch found, err := readRow(row); {
	case err != nil:
		return tool.Answer{Detail: err.Error()}
	case found.outcome == nil:
		return tool.Answer{Finding: classifier.Fenced}
	default:
		return tool.Answer{Finding: classifier.Found, Outcome: *found.outcome}
	}
}

func (b *Book) acquire(ctx context.Context) (*pgxpool.Conn, error) {
	pool, err := b.Pool()
	if err != nil {
		return nil, Refuse(classifier.Fatal, err)
	}
	conn, err := pool.Acquire(ctx)
	if err != nil {
		return nil, fmt.Errorf("no connection to the database was to be had: %w", err)
	}
	return conn, nil
}

// withTable makes the table if use finds it missing, and then tries once more.
func (b *Book) withTable(ctx context.Context, conn *pgx.Conn, use func() error) error {
	err := use()
	if code(err) == pgerrcode.UndefinedTable && b.Create {
		_, err = exec(ctx, conn, "ROLLBACK")
		if err == nil {
			_, err = exec(ctx, conn, b.createSQL(ctx))
		}
		if err == nil {
			err = use()
		}
	}
	if err != nil && judge(err) == classifier.Fatal {
		return fmt.Errorf("the table %s cannot be used; make it, and grant SELECT, INSERT and UPDATE on it, as docs/sql.md shows: %w", b.table(), err)
	}
	return err
}

// exec sends statements in one message, and returns the last row that any gave.
func exec(ctx context.Context, conn *pgx.Conn, sql string) (row [][]byte, err error) {
	results, err := conn.PgConn().Exec(ctx, sql).ReadAll()
	for _, result := range results {
		if len(result.Rows) > 0 {
			row = result.Rows[0]
		}
	}
	return row, err
}

// A record is a receipt, or a fence if it has no outcome.
type record struct {
	attempt int
	outcome *tool.Outcome
}

// stored is an outcome as the table holds it.
type stored struct {
	Result    json.RawMessage `json:"result,omitempty"`
	Truncated bool            `json:"truncated,omitempty"`
	Scrubbed  bool            `json:"scrubbed,omitempty"`
	Reference string          `json:"reference,omitempty"`
}

func encode(outcome tool.Outcome) []byte {
	data, err := plainjson.Marshal(stored(outcome))
	if err != nil {
		return []byte("{}")
	}
	return data
}

func readRow(row [][]byte) (record, error) {
	if len(row) != 2 {
		return record{}, errors.New("the table of receipts gave no row; remove any rule, trigger or policy from it")
	}
	attempt, err := strconv.Atoi(string(row[0]))
	if err != nil || row[1] == nil {
		return record{attempt: attempt}, err
	}
	var outcome stored
	_ = json.Unmarshal(unhex(row[1]), &outcome) // a receipt proves its effect, whatever became of the result
	return record{attempt, (*tool.Outcome)(&outcome)}, nil
}
