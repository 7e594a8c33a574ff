package receipt

import (
	"errors"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/tool"
)

// SQLSTATE codes.
const (
	undefinedTable       = "42P01"
	readOnlyTransaction  = "25006"
	serializationFailure = "40001"
	deadlock             = "40P01"
)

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
	case state == "", state == readOnlyTransaction, state == "25P03", state == "25P04", state == "55P03", state == "55006":
		return classifier.Transient // no word from the server, a former primary, a timeout, or a lock
	}
	switch state[:min(len(state), 2)] {
	case "02", "21", "22", "23", "27", "44", "P0": // no data, too many rows, bad data, a constraint, a trigger, a view's check, RAISE
		return classifier.Semantic
	case "08", "40", "53", "57", "58": // the connection, a deadlock or serialization, resources, a cancel or shutdown, I/O
		return classifier.Transient
	}
	return classifier.Fatal
}

// refusedCommit reports whether the server answered COMMIT by rolling back, for
// a deferred check or a conflict. A lookup settles anything less plain.
func refusedCommit(err error) bool {
	state := code(err)
	return state == serializationFailure || state == deadlock || state != "" && judge(err) == classifier.Semantic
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
