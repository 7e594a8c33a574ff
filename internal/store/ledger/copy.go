package ledger

import (
	"encoding/json"
	"time"

	"github.com/semelhq/semel/dedupe"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/record"
)

// A commitCopy is what the witness holds of a commit, as JSON. Streams hold these, so a field
// may be added and none may change. It has whole records, so a later copy stands without the earlier ones.
type commitCopy struct {
	// Tokens are those of the commits that it stands for.
	Tokens      []int64              `json:"tokens,omitempty"`
	Intents     []intentCopy         `json:"intents,omitempty"`
	Plans       []planCopy           `json:"plans,omitempty"`
	Cases       []*record.Case       `json:"cases,omitempty"`
	Flows       []*record.Flow       `json:"flows,omitempty"`
	Agents      []*record.Agent      `json:"agents,omitempty"`
	Journal     []entryCopy          `json:"journal,omitempty"`
	EarlyEvents []*record.EarlyEvent `json:"early_events,omitempty"`
	Acts        []*record.Act        `json:"acts,omitempty"`
	Erasure     *erasureNotice       `json:"erasure,omitempty"`
	// Gap is set to true once commits have been acted on without the witness, and to false once it has them all.
	Gap *bool `json:"gap,omitempty"`
	// FollowsLoss says that the stream has lost copies before this one, for good.
	FollowsLoss bool `json:"follows_loss,omitempty"`
}

// micros is a time in microseconds, or 0 for none.
type micros int64

func toMicros(at time.Time) micros {
	if at.IsZero() {
		return 0
	}
	return micros(at.UnixMicro())
}

func (m micros) time() time.Time {
	if m == 0 {
		return time.Time{}
	}
	return time.UnixMicro(int64(m)).UTC()
}

// An originCopy is what never changes of an intent or plan. It is left out once the witness is known to have it.
type originCopy struct {
	Agent       string `json:"agent"`
	Tool        string `json:"tool,omitempty"`
	Run         string `json:"run,omitempty"`
	Fingerprint []byte `json:"fingerprint"`
	Created     micros `json:"created"`
	Raw         []byte `json:"raw"`
	Args        []byte `json:"args,omitempty"`
	Reason      []byte `json:"reason,omitempty"`
}

func copyOrigin(claim dedupe.Claim, created time.Time, raw []byte) *originCopy {
	return &originCopy{Agent: claim.Agent, Tool: claim.Tool, Run: claim.Run, Fingerprint: claim.Fingerprint[:], Created: toMicros(created), Raw: raw}
}

func (o *originCopy) claim(id string) dedupe.Claim {
	claim := dedupe.Claim{ID: id, Agent: o.Agent, Tool: o.Tool, Run: o.Run}
	copy(claim.Fingerprint[:], o.Fingerprint)
	return claim
}

type intentCopy struct {
	ID        string       `json:"id"`
	Origin    *originCopy  `json:"origin,omitempty"`
	State     intent.State `json:"state"`
	Version   int          `json:"version"`
	Updated   micros       `json:"updated"`
	CallAt    micros       `json:"call_at,omitempty"`
	AskAt     micros       `json:"ask_at,omitempty"`
	CheckAt   micros       `json:"check_at,omitempty"`
	Request   []byte       `json:"request,omitempty"`
	Reference string       `json:"reference,omitempty"`
	Result    []byte       `json:"result,omitempty"`
	Facts     []byte       `json:"facts"`
}

func (c *commitCopy) addIntent(it *record.Intent, withOrigin bool) error {
	facts, err := it.Pack()
	copied := intentCopy{ID: it.ID, State: it.State, Version: it.Version, Updated: toMicros(it.Updated),
		CallAt: toMicros(it.CallAt), AskAt: toMicros(it.AskAt), CheckAt: toMicros(it.CheckAt), Reference: it.Reference, Result: it.Result, Facts: facts}
	if it.Request != (dedupe.Mark{}) {
		copied.Request = it.Request[:]
	}
	if withOrigin {
		copied.Origin = copyOrigin(it.Claim(), it.Created, it.Raw)
		copied.Origin.Args, copied.Origin.Reason = it.Args.Raw(), []byte(it.Reason)
	}
	c.Intents = append(c.Intents, copied)
	return badRecord(it.ID, err)
}

// record is the intent that was copied. If there is an earlier version, what never changes is taken from that.
func (c intentCopy) record(earlier *record.Intent) (*record.Intent, error) {
	it := &record.Intent{ID: c.ID, State: c.State, Version: c.Version, Updated: c.Updated.time(),
		CallAt: c.CallAt.time(), AskAt: c.AskAt.time(), CheckAt: c.CheckAt.time(), Reference: c.Reference, Result: c.Result}
	copy(it.Request[:], c.Request)
	if o := c.Origin; o != nil {
		it.Agent, it.Tool, it.Run, it.Fingerprint, it.Created = o.Agent, o.Tool, o.Run, o.claim(c.ID).Fingerprint, o.Created.time()
		it.Payload = record.Payload{Raw: o.Raw, Args: intent.NewArgs(o.Args), Reason: string(o.Reason)}
	} else {
		it.Agent, it.Tool, it.Run, it.Fingerprint, it.Created = earlier.Agent, earlier.Tool, earlier.Run, earlier.Fingerprint, earlier.Created
		it.Payload = earlier.Payload
	}
	return it, badRecord(c.ID, it.Unpack(c.Facts))
}

type planCopy struct {
	ID      string           `json:"id"`
	Origin  *originCopy      `json:"origin,omitempty"`
	State   intent.PlanState `json:"state"`
	Version int              `json:"version"`
	Updated micros           `json:"updated"`
	Facts   []byte           `json:"facts"`
}

// addPlan leaves out the plan's origin unless it is given its claim.
func (c *commitCopy) addPlan(p *record.Plan, claim *record.Claim) error {
	facts, err := p.Pack()
	copied := planCopy{ID: p.ID, State: p.State, Version: p.Version, Updated: toMicros(p.Updated), Facts: facts}
	if claim != nil {
		copied.Origin = copyOrigin(claim.Claim, p.Created, p.Raw)
	}
	c.Plans = append(c.Plans, copied)
	return badRecord(p.ID, err)
}

func (c planCopy) record(earlier *record.Plan) (*record.Plan, error) {
	p := &record.Plan{ID: c.ID, State: c.State, Version: c.Version, Updated: c.Updated.time()}
	if o := c.Origin; o != nil {
		p.Agent, p.Created, p.Raw = o.Agent, o.Created.time(), o.Raw
	} else {
		p.Agent, p.Created, p.Raw = earlier.Agent, earlier.Created, earlier.Raw
	}
	return p, badRecord(c.ID, p.Unpack(c.Facts))
}

// An entryCopy is a row of the journal.
type entryCopy struct {
	ID      string          `json:"id"`
	Version int             `json:"version"`
	At      micros          `json:"at"`
	State   string          `json:"state"`
	Token   int64           `json:"token"`
	Notes   json.RawMessage `json:"notes,omitempty"`
}

func (c *commitCopy) addJournal(entries []record.Entry, token int64) error {
	for _, e := range entries {
		copied := entryCopy{ID: e.ID, Version: e.Version, At: toMicros(e.At), State: e.State, Token: token}
		if len(e.Notes) > 0 {
			var err error
			if copied.Notes, err = json.Marshal(e.Notes); err != nil {
				return badRecord(e.ID, err)
			}
		}
		c.Journal = append(c.Journal, copied)
	}
	return nil
}

// addRecords copies the intents and plans of a snapshot that a commit has changed, or that an unwitnessed commit may have.
// The witness then has all that the commit, or an answer from the snapshot, relies on.
func (c *commitCopy) addRecords(snap *record.Snapshot, commit *record.Commit, mayBeUnwitnessed func(written time.Time) bool) error {
	for _, it := range snap.Intents.All() {
		if commit.Intents.Get(it.ID) != nil || mayBeUnwitnessed(it.Updated) {
			if err := c.addIntent(it, commit.Creates(it.ID) || it.Rewritten || mayBeUnwitnessed(it.Created)); err != nil {
				return err
			}
		}
	}
	for _, p := range snap.Plans.All() {
		var claim *record.Claim
		if commit.Creates(p.ID) || mayBeUnwitnessed(p.Created) {
			claim = snap.Claims.Get(p.ID)
		}
		if commit.Plans.Get(p.ID) != nil || claim != nil || mayBeUnwitnessed(p.Updated) {
			if err := c.addPlan(p, claim); err != nil {
				return err
			}
		}
	}
	return nil
}

// keys are those that load the copy's records.
func (c *commitCopy) keys() (keys []record.Key) {
	for _, it := range c.Intents {
		keys = append(keys, record.IntentKey.Of(it.ID))
	}
	for _, p := range c.Plans {
		keys = append(keys, record.FamilyKey.Of(p.ID))
	}
	for _, cs := range c.Cases {
		keys = append(keys, record.CaseKey.Of(cs.ID))
	}
	for _, f := range c.Flows {
		keys = append(keys, record.FlowKey.Of(f.Tool))
	}
	for _, a := range c.Agents {
		keys = append(keys, record.AgentKey.Of(a.Name))
	}
	for _, e := range c.EarlyEvents {
		keys = append(keys, e.Key())
	}
	for _, a := range c.Acts {
		keys = append(keys, record.ActKey.Of(a.ID))
	}
	return keys
}

func (c *commitCopy) isEmpty() bool {
	return len(c.Intents)+len(c.Plans)+len(c.Cases)+len(c.Flows)+len(c.EarlyEvents)+len(c.Agents)+len(c.Acts) == 0
}
