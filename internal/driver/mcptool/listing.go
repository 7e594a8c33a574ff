package mcptool

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/driver/secret"
	"github.com/semelhq/semel/internal/memory"
)

// maxDescription and maxSchema bound what a server can have stored, and shown to agents.
const (
	maxDescription = 16 << 10
	maxSchema      = 256 << 10
)

// A listing is what a server says of a tool.
type listing struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Input       json.RawMessage `json:"inputSchema"`
	// Annotations are hints, and no contract. None warrants a call.
	Annotations struct{ IdempotentHint, ReadOnlyHint bool } `json:"annotations"`
	Execution   struct{ TaskSupport string }                `json:"execution"`

	// from and check are set once a driver has learned it. Check is nil if there is no schema that can be used. The server is then the only judge.
	from  *toolList
	check func(*intent.Args) error
}

// checkAgainstList refuses a call that the server's list rules out. It
// refuses only by a list that was read after the attempt began. Its error is a [*notSent].
func (d *Driver) checkAgainstList(ctx context.Context, began time.Time, name string, arguments json.RawMessage) error {
	list, err := d.spec.Server.tools(ctx, time.Time{})
	if err != nil {
		return err
	}
	if d.checkCall(ctx, list, name, arguments) == nil {
		return nil
	}
	list, err = d.spec.Server.tools(ctx, began)
	if err != nil {
		return err
	}
	return d.checkCall(ctx, list, name, arguments)
}

func (d *Driver) checkCall(ctx context.Context, list *toolList, name string, arguments json.RawMessage) error {
	if err := list.checkUsable(name); err != nil || name != d.spec.Call.Tool {
		return err
	}
	known := d.learn(list)
	if known.check == nil || d.spec.Input != nil {
		return nil
	}
	account := memory.From(ctx)
	account.WaitOut(memory.Decoding, memory.Decoded(arguments))
	defer account.Release(memory.Decoding)
	if err := known.check(intent.NewArgs(arguments)); err != nil {
		return &notSent{verdict: classifier.Semantic, why: fmt.Sprintf("the arguments do not fit the server's schema as it is now: %v", err)}
	}
	return nil
}

func (l *toolList) checkUsable(name string) error {
	switch listed, found := l.tools[name]; {
	case !found:
		return &notSent{verdict: classifier.Fatal, why: fmt.Sprintf("the MCP server lists no tool %q; correct the name, or the server", name)}
	case listed.Execution.TaskSupport == "required":
		return &notSent{verdict: classifier.Fatal, why: fmt.Sprintf(
			"the MCP server runs %q only as a task (taskSupport: required), and Semel starts none; use another tool, or have the server make tasks optional", name)}
	}
	return nil
}

// learn takes the tool's listing from a list that has it.
func (d *Driver) learn(list *toolList) *listing {
	known := d.known.Load()
	if known.from == list {
		return known
	}
	listed, secrets := list.tools[d.spec.Call.Tool], d.spec.Reader.Secrets
	listed.from = list
	description := strings.ReplaceAll(secrets.Scrub(listed.Description), "\x00", "")
	listed.Description = strings.ToValidUTF8(description[:min(len(description), maxDescription)], "")
	if _, err := intent.Decode(listed.Input); err != nil || len(listed.Input) > maxSchema || listed.Input[0] != '{' {
		listed.Input = nil
	} else if bytes.Equal(known.Input, listed.Input) {
		listed.check = known.check
	} else {
		if check, err := d.spec.Compile(listed.Input); err == nil {
			listed.check = func(args *intent.Args) error { return scrubFaults(check(args), secrets) }
		}
		listed.Input, _ = secrets.ScrubJSON(listed.Input)
	}
	d.known.Store(&listed)
	return &listed
}

// scrubFaults is needed because a schema's faults quote it and the arguments, and either may hold a secret. A long fault has been cut at a "…".
func scrubFaults(err error, secrets *secret.Set) error {
	if err == nil {
		return nil
	}
	const cut = "…"
	pieces := strings.Split(secrets.Scrub(err.Error()), cut)
	for i, piece := range pieces[:len(pieces)-1] {
		clean, _ := secrets.ScrubBroken([]byte(piece))
		pieces[i] = string(clean)
	}
	return errors.New(strings.Join(pieces, cut))
}

// Describe gives what was declared, or else what the server last said.
func (d *Driver) Describe() (description string, input json.RawMessage) {
	known, spec := d.known.Load(), &d.spec
	input = spec.Input
	if input == nil && spec.Call.Arguments == nil {
		input = spec.Call.KeyField.Hide(known.Input)
	}
	return cmp.Or(spec.Description, known.Description), input
}

// Overwrites reports whether the server marks the tool idempotent. Such a tool sets a state, which its next call may set again.
func (d *Driver) Overwrites() bool { return d.known.Load().Annotations.IdempotentHint }

// Validate checks arguments against the server's schema. Until that is known it
// accepts any, and the attempt checks them before it sends.
func (d *Driver) Validate(args *intent.Args) error {
	known, spec := d.known.Load(), &d.spec
	if known.check == nil || spec.Call.Arguments != nil {
		return nil
	}
	if field := spec.Call.KeyField; field != "" { // The server's schema describes the arguments with a key, and any key will do.
		args = intent.NewArgs(field.Set(args.Raw(), "00000000-0000-5000-8000-000000000000"))
	}
	err := known.check(args)
	if err != nil { // the schema may be the one at fault, and no attempt would find that out
		spec.Server.pool.list.markChanged()
	}
	return err
}
