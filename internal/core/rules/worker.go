package rules

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"time"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/access"
	"github.com/semelhq/semel/internal/core/catalog"
	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/tool"
)

// A receiptBody is what must be known of a worker's job to record its outcome. The worker keeps it, signed, as its
// receipt, so that any executor can take the answer. Workers hold these across upgrades, so no field may change.
type receiptBody struct {
	ID       string    `json:"id"`
	Tool     string    `json:"tool"`
	Attempt  int       `json:"n"`
	Deadline time.Time `json:"deadline"`
	// Inquiry is set for a lookup.
	Inquiry *classifier.Inquiry `json:"inquiry,omitempty"`
}

// sign binds a receipt's body to its holder. The key is the attempt's token, which never leaves the ledger.
func sign(encoded []byte, holder access.Actor, token uint64) []byte {
	mac := hmac.New(sha256.New, binary.BigEndian.AppendUint64(nil, token))
	_, _ = fmt.Fprintf(mac, "%t %q %s", holder.Worker, holder.Name, encoded) // A hash never fails to write.
	return mac.Sum(nil)
}

// Receipt is the text with which a worker or a guard answers the job.
func (j *Job) Receipt(holder access.Actor) string {
	body := receiptBody{ID: j.Call.ID, Tool: j.Tool.Name, Attempt: j.Call.Attempt, Deadline: j.Deadline}
	if j.Request == nil {
		body.Inquiry = &j.Inquiry
	}
	encoded, _ := json.Marshal(body) // Its times came from the database, so they can be written.
	return base64.RawURLEncoding.EncodeToString(append(sign(encoded, holder, j.intent.Attempts[body.Attempt-1].Token), encoded...))
}

// WorkerAnswer records what a worker or a guard says became of its job, however late.
type WorkerAnswer struct {
	// Reply is for an attempt, and Lookup for a lookup.
	Reply  tool.Reply
	Lookup tool.Answer

	receiptBody
	holder             access.Actor
	signature, encoded []byte
}

// NewWorkerAnswer reads a receipt. Its step checks the signature.
func NewWorkerAnswer(holder access.Actor, receipt string) (WorkerAnswer, error) {
	a := WorkerAnswer{holder: holder}
	decoded, err := base64.RawURLEncoding.DecodeString(receipt)
	if err == nil && len(decoded) > sha256.Size {
		a.signature, a.encoded = decoded[:sha256.Size], decoded[sha256.Size:]
		if json.Unmarshal(a.encoded, &a.receiptBody) == nil && intent.CheckID(a.ID) == nil && intent.CheckID(a.Tool) == nil && a.Attempt > 0 {
			return a, nil
		}
	}
	return WorkerAnswer{}, access.Refuse(access.Invalid, "this is no job's receipt; send that back unchanged")
}

// IsLookup reports whether the job was a lookup.
func (a WorkerAnswer) IsLookup() bool { return a.Inquiry != nil }

// Keys implements [Request].
func (a WorkerAnswer) Keys(cat *catalog.Catalog) []record.Key {
	return append(toolKeys(cat, a.Tool), intentKey(a.ID), record.FlowKey.Of(a.Tool))
}

// An Answered is a job whose answer has been taken.
type Answered struct {
	// IsNew is false for a second copy of an attempt's answer.
	IsNew   bool
	Warrant classifier.Warrant
	Took    time.Duration
}

func (a WorkerAnswer) answer(t *tx) (Answered, error) {
	it := t.intent(a.ID)
	if it == nil || a.Attempt > len(it.Attempts) || !hmac.Equal(a.signature, sign(a.encoded, a.holder, it.Attempts[a.Attempt-1].Token)) {
		return Answered{}, access.Refuse(access.Stale, "no such job of %s is on record; was it given to another, or has it been pruned?", a.holder.Name)
	}
	attempt, s := it.Attempts[a.Attempt-1], t.spec(it.Tool)
	job := &Job{
		Tool: &tool.Tool{Name: s.Name, Contract: s.Contract, Policy: tool.Policy{Owner: s.Owner, Limits: s.Limits, Breaker: s.Breaker}},
		Call: intent.Call{ID: a.ID, Attempt: a.Attempt}, Deadline: a.Deadline, Token: attempt.Token,
	}
	if a.IsLookup() {
		job.Inquiry = *a.Inquiry
		return Answered{IsNew: true, Took: t.now.Sub(a.Inquiry.Began)}, LookedUp{Job: job, Answer: a.Lookup}.step(t)
	}
	return Answered{!attempt.Answered, attempt.Warrant, t.now.Sub(attempt.Began)}, Reply{Job: job, Reply: a.Reply}.step(t)
}

// Guard does what is due for an intent whose own agent runs its tool. If that is a duplicate
// of an intent which the agent left unfinished, it does that one's work, since nobody else will.
type Guard struct{ ID string }

// A Guarded is how far a guarded intent has come.
type Guarded struct {
	View *intent.View
	// AtRest says that it is settled or waits for a person.
	AtRest bool
	// DueIn is how soon it has work for its guard. It is 0 if it has none, or if its work is due and must wait for something else.
	DueIn time.Duration
}

// Keys implements [Request].
func (g Guard) Keys(*catalog.Catalog) []record.Key { return []record.Key{intentKey(g.ID)} }

// reconsiderDoubt gives a doubt the attempt or lookup that its guard's contract allows. Whoever set its timers went by the registration, which may be another's.
func (t *tx) reconsiderDoubt(it *record.Intent) {
	s := t.spec(it.Tool)
	if it.State != intent.Unknown || !it.CallAt.IsZero() || s.localTool == nil {
		return
	}
	move := t.nextMove(it, s)
	if permit, _, _ := t.gatedPermit(it, s, move, false); permit != nil || !move.LookupAt.IsZero() {
		t.advance(t.edit(it))
	}
}

func (g Guard) answer(t *tx) (Guarded, error) {
	it := t.intent(g.ID)
	if it == nil {
		return Guarded{}, access.Refuse(access.NotFound, "there is no intent %q", g.ID)
	}
	moving := it
	if twin := t.twinOf(it); twin != nil && !twin.State.Final() {
		moving = twin
	}
	if moving.Agent == it.Agent {
		t.reconsiderDoubt(moving)
		if err := (Tick{ID: moving.ID}).step(t); err != nil {
			return Guarded{}, err
		}
	}
	guarded := Guarded{View: t.finishAndView(g.ID)}
	moving = t.intent(moving.ID)
	guarded.AtRest = guarded.View.Next != intent.Wait || moving.State == intent.Dead || !moving.State.Final() && len(moving.Cases) > 0
	if moving.CallAt.After(t.now) {
		guarded.DueIn = moving.CallAt.Sub(t.now)
	}
	return guarded, nil
}
