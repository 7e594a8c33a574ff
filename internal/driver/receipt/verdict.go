package receipt

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/tool"
)

// transactionTimeout came with PostgreSQL 17, and pgerrcode does not list it.
const transactionTimeout = "25P04"

type refused struct {
	error
	verdict classifier.Verdict
}

func (r refused) Unwrap() error { return r.error }

// Refuse lets [Work] say which kind of refusal its error is.
func Refuse(verdict classifier.Verdict, err error) error { return refused{err, verdict} }

func code(err error) string {
	if fault, ok := errors.AsType[*pgconn.PgError](err); ok {
		return fault.Code
	}
	return ""
}

// judge gives the verdict on a transaction that did not commit.
func judge(err error) classifier.Verdict {
	if r, ok := errors.AsType[refused](err); ok {
		return r.verdict
	}
	state := code(err)
	switch {
	case errors.Is(err, errEnded):
		return classifier.Fatal
	case errors.Is(err, pgx.ErrNoRows), errors.Is(err, pgx.ErrTooManyRows):
		return classifier.Semantic
	}
	switch state {
	case "", pgerrcode.ReadOnlySQLTransaction, pgerrcode.IdleInTransactionSessionTimeout, transactionTimeout,
		pgerrcode.LockNotAvailable, pgerrcode.ObjectInUse:
		return classifier.Transient // no word from the server, a former primary, a timeout, or a lock
	}
	// The class decides, since a function may raise a code that no list has.
	switch state[:min(len(state), 2)] + "000" {
	case pgerrcode.NoData, pgerrcode.CardinalityViolation, pgerrcode.DataException, pgerrcode.IntegrityConstraintViolation,
		pgerrcode.TriggeredDataChangeViolation, pgerrcode.WithCheckOptionViolation, pgerrcode.PLpgSQLError:
		return classifier.Semantic
	case pgerrcode.ConnectionException, pgerrcode.TransactionRollback, pgerrcode.InsufficientResources,
		pgerrcode.OperatorIntervention, pgerrcode.SystemError:
		return classifier.Transient
	}
	if fault, ok := errors.AsType[*pgconn.PgError](err); ok && refusesValue(fault) {
		return classifier.Semantic
	}
	return classifier.Fatal
}

// readingParameter is the context of an error that came while the server read a parameter as its type.
var readingParameter = regexp.MustCompile(`(?m)^(unnamed portal|portal ".*") parameter \$\d+`)

// valueParsers are the server's source files that parse a value, and report a bad one as they would bad SQL.
var valueParsers = []string{
	"tsquery.c", "tsvector_parser.c", "jsonpath_scan.l", "jsonpath_gram.y", "ltree_io.c", "ltxtquery_io.c", "hstore_io.c", "timestamp.c", "date.c",
}

// refusesValue reports whether an error is about a value, though its class is that of a faulty statement or set-up.
func refusesValue(fault *pgconn.PgError) bool {
	if fault.Position != 0 || fault.InternalPosition != 0 {
		return false // It points at the text of the statement, or of a function.
	}
	switch fault.Code {
	case pgerrcode.ProgramLimitExceeded, pgerrcode.StatementTooComplex: // too large for an index, or nested too deeply
		return true
	case pgerrcode.InsufficientPrivilege:
		return fault.Routine == "ExecWithCheckOptions" // The new row breaks a policy of row-level security.
	}
	return readingParameter.MatchString(fault.Where) || slices.Contains(valueParsers, fault.File)
}

// refusedCommit reports whether the server answered COMMIT by rolling back, for
// a deferred check or a conflict. A lookup settles anything less plain.
func refusedCommit(err error) bool {
	state := code(err)
	return state == pgerrcode.SerializationFailure || state == pgerrcode.DeadlockDetected || state != "" && judge(err) == classifier.Semantic
}

func refusal(err error) tool.Reply {
	detail := err.Error()
	if fault, ok := errors.AsType[*pgconn.PgError](err); ok {
		// Its Detail is left out, since that quotes rows which the agent may have no right to see.
		detail = strings.TrimSpace(detail + " " + fault.Hint)
	}
	return tool.Reply{Verdict: judge(err), Code: code(err), Detail: detail}
}

// unsent is the reply if the work was never begun, which no argument can be to blame for.
func unsent(err error) tool.Reply {
	reply := refusal(err)
	reply.NotSent = true
	if reply.Verdict == classifier.Semantic {
		reply.Verdict = classifier.Fatal
	}
	return reply
}
