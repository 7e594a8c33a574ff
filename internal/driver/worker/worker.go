// Package worker owns the kind of tool that a worker or a guard runs. Semel hands its jobs over, and calls nothing itself.
package worker

import (
	"context"
	"crypto/sha256"
	"fmt"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/tool"
)

const notHere = "only a worker can run this tool"

// A Driver only says which requests are the same.
type Driver struct {
	// Account, if it changes, keeps a key and a lookup from counting for the attempts that were made before.
	Account string
}

type request classifier.Digest

// Prepare implements [tool.Driver]. The key stands for the tool and the arguments.
func (d Driver) Prepare(call intent.Call) (tool.Request, error) {
	sum := sha256.Sum256(fmt.Appendf(nil, "worker %q %q", d.Account, call.Key))
	return request(sum[:len(request{})]), nil
}

// Lookup implements [tool.Driver].
func (Driver) Lookup(context.Context, intent.Call) tool.Answer { return tool.Answer{Detail: notHere} }

func (r request) Digest() classifier.Digest { return classifier.Digest(r) }

func (request) Send(context.Context) tool.Reply {
	return tool.Reply{Verdict: classifier.Fatal, NotSent: true, Detail: notHere}
}
