package ledger

import (
	"bytes"
	"encoding/json"
	"errors"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/rules"
)

// ScanIntent reads a row of [IntentColumns].
func ScanIntent(row pgx.CollectableRow) (*rules.Intent, error) {
	it := &rules.Intent{}
	var state string
	var callAt, askAt, checkAt pgtype.Timestamptz
	var fingerprint, facts pgtype.DriverBytes
	var result, args, reason []byte
	err := row.Scan(&it.ID, &it.Agent, &it.Tool, &it.Run, &fingerprint, &state, &it.Version, &it.Created, &it.Updated,
		&callAt, &askAt, &checkAt, &it.Reference, &result, &facts, &it.Raw, &args, &reason)
	if err != nil {
		return nil, err
	}
	copy(it.Fingerprint[:], fingerprint)
	it.State, it.Result, it.Args, it.Reason = intent.State(state), result, intent.NewArgs(args), string(reason)
	it.Created, it.Updated = it.Created.UTC(), it.Updated.UTC()
	it.CallAt, it.AskAt, it.CheckAt = callAt.Time.UTC(), askAt.Time.UTC(), checkAt.Time.UTC()
	if err := it.Unpack(facts); err != nil {
		return nil, badRecord(it.ID, err)
	}
	return it, nil
}

func (r recalled) scanPlan(row pgx.CollectableRow) (*rules.Plan, error) {
	p := &rules.Plan{}
	var facts []byte
	if err := row.Scan(&p.ID, &p.Agent, &p.State, &p.Version, &p.Created, &p.Updated, &facts, &p.Raw); err != nil {
		return nil, err
	}
	if known := r.plans[p.ID]; known != nil && bytes.Equal(known.Raw, p.Raw) {
		p.Spec = known.Spec
	} else if submission, err := intent.Parse(p.Raw); submission.Plan != nil {
		p.Spec = submission.Plan
	} else {
		return nil, badRecord(p.ID, errors.Join(errors.New("its payload is not a plan"), err))
	}
	p.Created, p.Updated = p.Created.UTC(), p.Updated.UTC()
	return p, decode(p.ID, facts, &p.PlanFacts)
}

func scanCase(row pgx.CollectableRow) (*rules.Case, error) {
	c := &rules.Case{}
	var facts []byte
	if err := row.Scan(&c.ID, &facts); err != nil {
		return nil, err
	}
	return c, decode(c.ID, facts, c)
}

// ScanRegistration reads the columns name, offered_at and facts of the table tools.
func ScanRegistration(row pgx.CollectableRow) (*rules.Registration, error) {
	r := &rules.Registration{}
	var facts []byte
	if err := row.Scan(&r.Name, &r.OfferedAt, &facts); err != nil {
		return nil, err
	}
	return r, decode(r.Name, facts, r)
}

// ScanFlow reads the columns tool and facts of the table flows.
func ScanFlow(row pgx.CollectableRow) (*rules.Flow, error) {
	f := &rules.Flow{}
	var facts []byte
	if err := row.Scan(&f.Tool, &facts); err != nil {
		return nil, err
	}
	return f, decode(f.Tool, facts, f)
}

func decode(id string, facts []byte, into any) error {
	if err := json.Unmarshal(facts, into); err != nil {
		return badRecord(id, err)
	}
	return nil
}
