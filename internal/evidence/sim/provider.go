package sim

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"time"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/tool"
)

// A Fate is what becomes of one request, and of its executor. The zero value is a plain success.
type Fate struct {
	// Status is a refusal or error that comes before the provider does anything.
	Status     int
	RetryAfter time.Duration
	// Unsent says that the dial fails, and Dropped that the request is lost on its way.
	Unsent, Dropped bool
	// OwnTrouble says that its executor is to blame if it is unsent.
	OwnTrouble bool
	// Late is how long after its sender has given up the request arrives.
	Late time.Duration
	// Works is how long the provider works on it, and Fails says that it then fails for good.
	// With a Status, Fails says that the refusal leaves a failed record.
	Works time.Duration
	Fails bool
	// Truncated says that the result is cut short.
	Truncated bool
	// ToolError says that the provider does nothing, and answers with an error that does not say so.
	ToolError bool
	// Mute says that the reply is lost.
	Mute bool
	// Crash says that the executor never reports, and Freeze how long it takes to.
	Crash  bool
	Freeze time.Duration
}

// A Record is what the provider really did about a request.
type Record struct {
	ID, Intent, Key string
	At              time.Time
	// Finding is Found for an effect, or else StillPending or FailedForGood.
	Finding classifier.Finding
}

// A Provider keeps true records, against which Semel's claims are checked.
type Provider struct {
	// OnEffect, if set, hears of each effect as it is made.
	OnEffect func(*Record)

	clock    *Clock
	records  []*Record
	inFlight map[string]int
	// fate is that of the request being sent.
	fate Fate
}

// Count is how many of an intent's records say this.
func (p *Provider) Count(id string, finding classifier.Finding) (n int) {
	for _, r := range p.records {
		if r.Intent == id && r.Finding == finding {
			n++
		}
	}
	return n
}

// Effects is how many effects an intent has had.
func (p *Provider) Effects(id string) int { return p.Count(id, classifier.Found) }

// Busy reports whether a request of an intent is still on its way, or being worked on.
func (p *Provider) Busy(id string) bool {
	return p.inFlight[id] > 0 || p.Count(id, classifier.StillPending) > 0
}

// take acts on a request that has arrived, unless its key has a record.
func (p *Provider) take(r request, fate Fate) *Record {
	for _, old := range p.records {
		if old.Key == r.key() && p.clock.Now().Before(old.At.Add(r.Retention)) {
			return old
		}
	}
	record := &Record{ID: fmt.Sprintf("rec_%d", len(p.records)+1), Intent: r.call.ID, Key: r.key(), At: p.clock.Now(), Finding: classifier.StillPending}
	p.records = append(p.records, record)
	finish := func() {
		if fate.Fails {
			record.Finding = classifier.FailedForGood
			return
		}
		record.Finding = classifier.Found
		if p.OnEffect != nil {
			p.OnEffect(record)
		}
	}
	if fate.Works > 0 {
		p.clock.After(fate.Works, finish)
	} else {
		finish()
	}
	return record
}

func (r *Record) outcome() tool.Outcome {
	return tool.Outcome{Result: json.RawMessage(fmt.Sprintf(`{"id":%q}`, r.ID)), Reference: r.ID}
}

// A Driver is a [tool.Driver] for a [Provider].
type Driver struct {
	Provider *Provider
	// Account is part of each request's digest. Keys do not carry over between accounts.
	Account string
	// Retention is how long the provider really honors a key.
	Retention time.Duration
	// Templated says that requests are built from the arguments, and do not pass them on whole.
	Templated bool
	// Hinted says that the provider hints that its calls overwrite each other.
	Hinted bool
	// Lag is how long lookups miss a record.
	Lag time.Duration
}

type request struct {
	Driver
	call intent.Call
}

// Prepare implements [tool.Driver].
func (d Driver) Prepare(call intent.Call) (tool.Request, error) { return request{d, call}, nil }

// Overwrites gives the provider's hint.
func (d Driver) Overwrites() bool { return d.Hinted }

// RequestIdentity leaves out the argument toolCallId, which a host may add and no request carries.
func (d Driver) RequestIdentity(call intent.Call) []byte {
	if !d.Templated {
		return nil
	}
	args := maps.Clone(call.Args.Value())
	delete(args, "toolCallId")
	identity, _ := json.Marshal(args) // They were decoded from JSON.
	return identity
}

// Lookup implements [tool.Driver]. It tells the truth about the present, less its lag.
func (d Driver) Lookup(_ context.Context, call intent.Call) tool.Answer {
	shown := map[classifier.Finding][]*Record{}
	for _, r := range d.Provider.records {
		if r.Intent == call.ID && !d.Provider.clock.Now().Before(r.At.Add(d.Lag)) {
			shown[r.Finding] = append(shown[r.Finding], r)
		}
	}
	for _, finding := range []classifier.Finding{classifier.Found, classifier.StillPending, classifier.FailedForGood} {
		if records := shown[finding]; len(records) > 0 {
			return tool.Answer{Finding: finding, Count: len(shown[classifier.Found]), Status: 200, Detail: records[0].ID, Outcome: records[0].outcome()}
		}
	}
	return tool.Answer{Finding: classifier.Absent, Status: 200}
}

func (r request) key() string { return r.Account + " " + r.call.Key }

func (r request) Digest() (digest classifier.Digest) {
	sum := sha256.Sum256(append([]byte(r.key()), r.call.Args.Raw()...))
	copy(digest[:], sum[:])
	return digest
}

func (r request) Send(context.Context) tool.Reply {
	p, fate := r.Provider, r.Provider.fate
	silence := tool.Reply{Detail: "no reply"}
	switch {
	case fate.Unsent:
		return tool.Reply{Verdict: classifier.Transient, NotSent: true, Detail: "connection refused"}
	case fate.Dropped:
		return silence
	case fate.ToolError:
		return tool.Reply{ToolError: true, Status: 200, Detail: "no such folder"}
	case fate.Status != 0:
		if fate.Fails {
			p.take(r, fate)
		}
		return tool.Reply{Verdict: classifier.ByStatus(fate.Status, r.Retention > 0), Status: fate.Status,
			Detail: fmt.Sprint("status ", fate.Status), RetryAfter: fate.RetryAfter}
	case fate.Late > 0:
		p.inFlight[r.call.ID]++
		p.clock.After(fate.Late, func() {
			p.inFlight[r.call.ID]--
			p.take(r, fate)
		})
		return silence
	}
	switch record := p.take(r, fate); {
	case fate.Mute:
		return silence
	case record.Finding == classifier.FailedForGood:
		return tool.Reply{Verdict: classifier.Semantic, Conclusive: true, Status: 402, Detail: "declined"}
	case record.Finding == classifier.StillPending:
		return tool.Reply{Verdict: classifier.Pending, Status: 202, RetryAfter: fate.RetryAfter, Outcome: record.outcome()}
	default:
		outcome := record.outcome()
		outcome.Truncated = fate.Truncated
		return tool.Reply{Verdict: classifier.Succeeded, Status: 200, Outcome: outcome}
	}
}
