package seeded

import (
	"bytes"
	"context"
	"encoding/json"
	"hash/fnv"
	"net/http"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/evidence/sim/check"
	"github.com/semelhq/semel/internal/evidence/sim/provider"
	"github.com/semelhq/semel/tool"
)

// A driver puts one version of a tool through to the provider.
type driver struct {
	world *world
	tool  *check.Tool
}

type request struct {
	driver
	call intent.Call
	// seen is set once an attempt has begun with it.
	seen *check.Call
}

func (d driver) Prepare(call intent.Call) (tool.Request, error) {
	return &request{driver: d, call: call}, nil
}

// RequestIdentity leaves out what a host adds, and how it spells the order.
func (driver) RequestIdentity(call intent.Call) []byte { return encode(argsOf(call)) }

func (r *request) Digest() (digest classifier.Digest) {
	hash := fnv.New128a()
	_, _ = hash.Write(r.call.Args.Raw()) // a hash never fails to write
	_, _ = hash.Write([]byte{byte(r.tool.Account)})
	hash.Sum(digest[:0])
	return digest
}

func wire(t *check.Tool, id string, attempt int, key string, deadline check.Time) provider.Request {
	return provider.Request{Intent: id, Attempt: attempt, Account: t.Account, Key: key,
		Retention: t.Retention, Settles: t.Settles, Deadline: deadline, Read: t.Effect == check.Read}
}

// Send classifies as an HTTP tool would that has two rules: 202 is pending, and 402 is the stored answer for the key.
func (r *request) Send(context.Context) tool.Reply {
	w := r.world
	fault := w.fault(r)
	heard := w.provider.Send(w.Elapsed(), wire(r.tool, r.call.ID, r.call.Attempt, r.call.Key, r.seen.Deadline), fault)
	r.seen.Status, r.seen.Unsent, r.seen.RetryAfter = heard.Status, heard.Unsent, heard.RetryAfter
	w.announce(r.tool, r.call.ID)
	w.tally.add("requests", fault.Mode.String())
	w.say(r.call.ID, "attempt %d goes out: %s, status %d", r.call.Attempt, fault.Mode, heard.Status)

	reply := tool.Reply{Status: heard.Status, RetryAfter: heard.RetryAfter, Outcome: outcome(heard.Record), Conclusive: heard.Status == http.StatusPaymentRequired}
	switch {
	case heard.Unsent:
		reply.Verdict, reply.NotSent = classifier.Transient, true
	case heard.Status == http.StatusAccepted:
		reply.Verdict = classifier.Pending
	case heard.Status != 0:
		reply.Verdict = classifier.ByStatus(heard.Status, r.tool.Retention > 0)
	}
	return reply
}

var findings = map[provider.Sight]classifier.Finding{
	provider.Nothing: classifier.Absent, provider.Failure: classifier.FailedForGood,
	provider.Working: classifier.StillPending, provider.Effect: classifier.Found,
}

func (d driver) Lookup(_ context.Context, call intent.Call) tool.Answer {
	if d.world.dark(d.tool.Name) {
		return tool.Answer{Status: http.StatusServiceUnavailable}
	}
	sight, record := d.world.provider.Lookup(d.world.Elapsed(), call.ID, d.tool.Account)
	answer := tool.Answer{Finding: findings[sight], Status: http.StatusOK, Outcome: outcome(record)}
	if sight == provider.Effect {
		answer.Count = d.world.countWrites(call.ID)
	}
	return answer
}

// countWrites counts an intent's effects so far, but for those that were safe to repeat.
func (w *world) countWrites(id string) (n int) {
	for _, r := range w.provider.Books(id) {
		if r.Whole <= w.Elapsed() && w.intents[id].Attempts[r.Attempt-1].Tool.Effect == check.Write {
			n++
		}
	}
	return n
}

const resultPrefix, resultSuffix = `{"id":"`, `"}`

func outcome(record string) tool.Outcome {
	if record == "" {
		return tool.Outcome{}
	}
	return tool.Outcome{Result: json.RawMessage(resultPrefix + record + resultSuffix), Reference: record}
}

func recordIn(result json.RawMessage) string {
	return string(bytes.TrimSuffix(bytes.TrimPrefix(result, []byte(resultPrefix)), []byte(resultSuffix)))
}
