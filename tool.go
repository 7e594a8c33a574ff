package semel

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/intent"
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

	// Call makes one attempt. It must send at most one request, so turn off the
	// retries of any SDK, and send none once ctx has ended. An error means that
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

// Tool makes the tool, with the defaults of [tool.New]. Set its timeout, retries,
// owner, approval, limits, breaker and order on what is returned. [NewExecutor] reports any mistake in f.
func (f Func[Args, Result]) Tool() *tool.Tool {
	d := &funcDriver[Args, Result]{declared: f}
	t := tool.New(f.Name, d)
	t.Description = f.Description
	t.Contract.Retention, t.Contract.SettlesWithin = f.Retention, f.SettlesWithin
	if f.Lookup != nil {
		t.Contract.Lookup = &classifier.Lookup{Every: 2 * time.Second, EscalateAfter: time.Minute}
	}
	d.args, d.err = typeTool(t, f.UndoTool, f.Undo)
	return t
}

// A goDriver is that of a [Func] or a [TxFunc].
type goDriver interface {
	// bind checks an executor's copy of the tool, and fits it to that executor.
	bind(t *tool.Tool, e *Executor) error
}

type funcDriver[Args, Result any] struct {
	declared Func[Args, Result]
	args     *argsReader[Args]
	err      error
	running  runningCalls
}

// runningCalls counts, by intent, the calls that have not returned. One that has
// outlasted its context may yet send, however long ago the attempt lapsed.
type runningCalls struct {
	mu   sync.Mutex
	byID map[string]int
}

func (r *runningCalls) add(id string, n int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.byID == nil {
		r.byID = map[string]int{}
	}
	if r.byID[id] += n; r.byID[id] == 0 {
		delete(r.byID, id)
	}
}

func (r *runningCalls) has(id string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.byID[id] > 0
}

func (d *funcDriver[Args, Result]) bind(t *tool.Tool, _ *Executor) error {
	switch {
	case d.declared.Call == nil:
		return errors.New("it has no Call; give it the function")
	case d.declared.Lookup == nil && (t.Contract.Lookup != nil || t.Contract.SettlesWithin != 0):
		return errors.New("its contract speaks of lookups, but it has no Lookup; give it one, or remove SettlesWithin")
	}
	return d.err
}

// Prepare cannot see the request that Call will make, so the key stands for it.
func (d *funcDriver[Args, Result]) Prepare(call intent.Call) (tool.Request, error) {
	sum := sha256.Sum256([]byte("go " + call.Key))
	return goRequest{classifier.Digest(sum[:]), func(ctx context.Context) tool.Reply { return d.send(ctx, call) }}, nil
}

func (d *funcDriver[Args, Result]) send(ctx context.Context, call intent.Call) tool.Reply {
	args, err := d.args.read(call.Args)
	if err != nil {
		return argsNoLongerFit(err)
	}
	d.running.add(call.ID, 1)
	defer d.running.add(call.ID, -1)
	result, err := d.declared.Call(ctx, call, args)
	if err != nil {
		verdict, wait := markOf(err)
		return tool.Reply{Verdict: verdict, RetryAfter: wait, Detail: withoutURL(err.Error(), err)}
	}
	return tool.Reply{Verdict: classifier.Succeeded, Outcome: outcomeOf(result)}
}

func (d *funcDriver[Args, Result]) Lookup(ctx context.Context, call intent.Call) tool.Answer {
	args, err := d.args.read(call.Args)
	if err != nil {
		return tool.Answer{Detail: argsNoLongerFit(err).Detail}
	}
	running := d.running.has(call.ID)
	switch result, found, err := d.declared.Lookup(ctx, call, args); {
	case err != nil:
		return tool.Answer{Detail: withoutURL(err.Error(), err)}
	case found:
		return tool.Answer{Finding: classifier.Found, Outcome: outcomeOf(result)}
	case running:
		return tool.Answer{Detail: "nothing was found, but the tool's Call has not returned; make it stop when its context ends"}
	}
	return tool.Answer{Finding: classifier.Absent}
}

// argsNoLongerFit is for an intent that was admitted by another version of its tool.
func argsNoLongerFit(err error) tool.Reply {
	return tool.Reply{Verdict: classifier.Fatal, NotSent: true, Detail: fmt.Sprintf("the arguments were admitted, but do not fit the tool as it now is: %v", err)}
}

type goRequest struct {
	digest classifier.Digest
	send   func(context.Context) tool.Reply
}

func (r goRequest) Digest() classifier.Digest           { return r.digest }
func (r goRequest) Send(ctx context.Context) tool.Reply { return r.send(ctx) }
