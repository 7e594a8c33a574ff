// Package sqltool owns the `sql` kind of tool: one PostgreSQL statement, whose
// arguments are only ever parameters, committed with a receipt.
package sqltool

import (
	"context"
	"fmt"
	"net/http"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/driver/expr"
	"github.com/semelhq/semel/internal/driver/receipt"
	"github.com/semelhq/semel/internal/driver/reply"
	"github.com/semelhq/semel/tool"
)

// AnyRows is the [Driver.Rows] of a statement that may touch any number.
const AnyRows = -1

// A Driver runs one tool's statement.
type Driver struct {
	// Query has passed [CheckQuery].
	Query string
	// WrittenQuery is Query before ${…} was expanded, and so holds no secret.
	WrittenQuery string
	Params       []*expr.Expr
	// Rows is how many the statement must touch, or AnyRows.
	Rows   int
	Book   *receipt.Book
	Reader *reply.Reader
}

// Prepare implements [tool.Driver]. An absent optional is NULL.
func (d *Driver) Prepare(call intent.Call) (tool.Request, error) {
	r := &request{Driver: d, call: call, values: make([]any, len(d.Params))}
	vars := &expr.Vars{Call: call}
	for i, param := range d.Params {
		value, present, err := param.Eval(vars)
		if err != nil {
			return nil, fmt.Errorf("the parameter $%d has no value: %w", i+1, err)
		}
		if present {
			r.values[i] = value
		}
	}
	return r, nil
}

// RequestIdentity is equal for two calls only if they give the statement the same parameters.
// It is nil if one has no value, is all of the arguments, or mixes the call with what may be a secret.
func (d *Driver) RequestIdentity(call intent.Call) []byte {
	values := make([]any, len(d.Params))
	vars := &expr.Vars{Call: call}
	for i, param := range d.Params {
		if param.IsArgs() || param.Expanded && !param.IsConstant() {
			return nil
		}
		value, _, err := param.Eval(vars)
		if err != nil {
			return nil
		}
		if !param.Expanded {
			values[i] = value
		}
	}
	return expr.Identity(d.WrittenQuery, values)
}

// Lookup implements [tool.Driver].
func (d *Driver) Lookup(ctx context.Context, call intent.Call) tool.Answer {
	answer := d.Book.Lookup(ctx, call)
	answer.Detail = d.Reader.Detail(answer.Detail)
	return answer
}

type request struct {
	*Driver
	call   intent.Call
	values []any
}

func (r *request) Digest() classifier.Digest { return r.Book.Digest(r.call) }

func (r *request) Send(ctx context.Context) tool.Reply {
	sent := r.Book.Attempt(ctx, r.call, r.run)
	sent.Detail = r.Reader.Detail(sent.Detail)
	return sent
}

// run uses the extended protocol, in which the server itself refuses a second
// statement. Values travel as text both ways, so none is rounded on the way.
func (r *request) run(ctx context.Context, tx pgx.Tx) (tool.Outcome, error) {
	conn, types := tx.Conn().PgConn(), &paramTypes{builtIn: tx.Conn().TypeMap()}
	statement, err := r.prepare(ctx, tx, types)
	if err != nil {
		return tool.Outcome{}, err
	}
	if len(statement.ParamOIDs) != len(r.values) {
		return tool.Outcome{}, receipt.Refuse(classifier.Fatal, fmt.Errorf("the query takes %d parameters, and params has %d; make them agree", len(statement.ParamOIDs), len(r.values)))
	}
	result, err := newResult(types.builtIn, statement.Fields)
	if err != nil {
		return tool.Outcome{}, receipt.Refuse(classifier.Fatal, err)
	}
	params := make([][]byte, len(r.values))
	for i, value := range r.values {
		params[i] = parameter(types, statement.ParamOIDs[i], value)
	}
	rows := conn.ExecPrepared(ctx, "", params, nil, nil)
	var returned int64
	for ; rows.NextRow(); returned++ {
		result.add(rows.Values())
	}
	tag, err := rows.Close()
	if err != nil {
		return tool.Outcome{}, err
	}
	count := max(tag.RowsAffected(), returned) // CALL returns a row, and counts none
	if r.Rows != AnyRows && count != int64(r.Rows) {
		return tool.Outcome{}, receipt.Refuse(classifier.Semantic, fmt.Errorf("the statement touched %d rows where it must touch %d, so it was rolled back", count, r.Rows))
	}
	outcome := r.Reader.Reply(r.call, &classifier.Response{Status: http.StatusOK, Body: result.finish(count)}, classifier.Succeeded).Outcome
	outcome.Truncated = outcome.Truncated || result.cut
	return outcome, nil
}

// prepare makes the query the connection's unnamed statement, and loads the types of its parameters.
func (r *request) prepare(ctx context.Context, tx pgx.Tx, types *paramTypes) (*pgconn.StatementDescription, error) {
	conn := tx.Conn().PgConn()
	statement, err := conn.Prepare(ctx, "", r.Query, nil)
	if err != nil {
		return nil, err
	}
	asked, err := types.load(ctx, tx, statement.ParamOIDs)
	if err != nil || !asked {
		return statement, err
	}
	return conn.Prepare(ctx, "", r.Query, statement.ParamOIDs)
}
