package semel

import (
	"context"
	"crypto/tls"
	"net/http"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/driver/gotool"
	"github.com/semelhq/semel/tool"
)

// A Func declares a tool that is a Go function. Only Name and Call are required.
//
// Args is a struct or a map, and gives the tool its JSON Schema: a field is
// required unless its json tag says omitempty or omitzero, and a jsonschema tag
// describes it. If Args has a method Validate() error, that is asked too. Arguments
// that fail either never reach Call. Result is encoded as JSON.
type Func[Args, Result any] struct {
	Name        string
	Description string

	// Call makes one attempt. It must send at most one request, and none once ctx has ended,
	// so use [NewHTTPClient], and turn off the retries of any SDK. An error means that
	// the effect may have happened, unless [Transient], [Semantic] or [Fatal] marks it.
	Call func(ctx context.Context, call intent.Call, args Args) (Result, error)

	// Retention declares that Call hands call.Key to a provider which honors it
	// for this long. An attempt in doubt is then made again while the key lives.
	Retention time.Duration

	// Lookup asks the provider whether it has the effect. An error proves nothing.
	Lookup func(ctx context.Context, call intent.Call, args Args) (result Result, found bool, err error)
	// SettlesWithin is how long after a request has ended Lookup is sure to find
	// its effect. Only with this promise does "not found" allow another attempt.
	SettlesWithin time.Duration

	// UndoTool names the tool that takes the effect back, and Undo gives its
	// arguments. Unless automatic, the undo waits for the owner's approval.
	// Undo runs while rows are locked, so it must be quick and do no I/O.
	UndoTool string
	Undo     func(args Args, result Result) (undoArgs any, automatic bool)
}

// Tool makes the tool, with the defaults of semel.yaml. Set its timeout, retries,
// owner, approval, limits, breaker and order on what is returned. [NewExecutor] reports any mistake in f.
func (f Func[Args, Result]) Tool() *tool.Tool {
	t := tool.New(f.Name, nil)
	t.Description = f.Description
	t.Contract.Retention, t.Contract.SettlesWithin = f.Retention, f.SettlesWithin
	if f.Lookup != nil {
		t.Contract.Lookup = &classifier.Lookup{Every: 2 * time.Second, EscalateAfter: time.Minute}
	}
	t.Driver = &gotool.Func[Args, Result]{Call: f.Call, Find: f.Lookup, Types: gotool.SetTypes(t, f.UndoTool, f.Undo)}
	return t
}

// A TxFunc declares a tool whose whole effect is one PostgreSQL transaction. A
// receipt commits with that effect, so Semel can always find out what happened,
// and no doubt needs a person. Only Name and Call are required. Args, Result,
// UndoTool and Undo are as for [Func].
type TxFunc[Args, Result any] struct {
	Name        string
	Description string

	// Call makes the effect in tx, and nowhere else: it may run again after a
	// rollback. It cannot commit tx. Returning no error does, and an error rolls back.
	//
	// A data or constraint error, or pgx.ErrNoRows, counts as [Semantic]; a missing
	// table or permission as [Fatal]; and any other unmarked error as [Transient].
	Call func(ctx context.Context, tx pgx.Tx, call intent.Call, args Args) (Result, error)

	// Pool is the database of the effect. By default it is the executor's own.
	// In another, the table of receipts is made on first use.
	Pool *pgxpool.Pool
	// Isolation is the database's default, if empty.
	Isolation pgx.TxIsoLevel

	UndoTool string
	Undo     func(args Args, result Result) (undoArgs any, automatic bool)
}

// Tool makes the tool, as [Func.Tool] does.
func (f TxFunc[Args, Result]) Tool() *tool.Tool {
	t := tool.New(f.Name, nil)
	t.Description = f.Description
	t.Driver = &gotool.Tx[Args, Result]{Call: f.Call, Pool: f.Pool, Isolation: f.Isolation, Types: gotool.SetTypes(t, f.UndoTool, f.Undo)}
	return t
}

// NewHTTPClient returns a client for a tool's Call. It puts each request on the wire at most once, and
// writes nothing once the request's context has ended. An ordinary client can send a request twice unseen.
//
// It speaks HTTP/1.1 on a new connection each time, returns a redirect as the response, and ignores
// HTTP_PROXY. It may be shared. Config has any CA or client certificate, and is usually nil.
func NewHTTPClient(config *tls.Config) *http.Client { return gotool.NewHTTPClient(config) }

// Transient marks a tool's error: the call certainly had no effect, and may work
// later. It is tried again, within the tool's budget of attempts.
//
// A timeout or a broken connection is not transient, since the request may have
// arrived. Return those unmarked. Like the other marks, it gives nil for nil.
func Transient(err error) error { return gotool.Mark(err, classifier.Transient, 0) }

// RetryAfter is [Transient], with no attempt to follow before wait has passed.
// From a Lookup, it puts off the next lookup.
func RetryAfter(err error, wait time.Duration) error {
	return gotool.Mark(err, classifier.Transient, max(wait, 0))
}

// Semantic marks a tool's error: the call certainly had no effect, and the same
// call never will. The intent fails, and its agent reads the error's text.
func Semantic(err error) error { return gotool.Mark(err, classifier.Semantic, 0) }

// Fatal marks a tool's error: the call certainly had no effect, because the
// set-up is wrong. The intent is dead until an operator replays it.
func Fatal(err error) error { return gotool.Mark(err, classifier.Fatal, 0) }
