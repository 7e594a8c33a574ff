package record

import (
	"encoding/json"
	"errors"

	"github.com/semelhq/semel/intent"
)

// Encode gives a commit as bytes, from which [DecodeCommit] makes an equal one.
// Each record's facts are in their stored form, so the simulator keeps what comes back, as a database would. Nothing else uses this file.
func (c *Commit) Encode() ([]byte, error) { return json.Marshal(c) }

// DecodeCommit reads what [Commit.Encode] gave.
func DecodeCommit(data []byte) (*Commit, error) {
	c := &Commit{}
	return c, json.Unmarshal(data, c)
}

// An encodedIntent has JSON from agents and providers as bytes, because encoding/json would rewrite it.
type encodedIntent struct {
	*plainIntent
	Args, Result, Facts []byte
}

type encodedPlan struct {
	*plainPlan
	Facts []byte
}

// These are the records without their JSON methods.
type (
	plainIntent Intent
	plainPlan   Plan
)

// MarshalJSON writes the intent for [Commit.Encode].
func (it *Intent) MarshalJSON() ([]byte, error) {
	facts, err := it.Pack()
	if err != nil {
		return nil, err
	}
	return json.Marshal(encodedIntent{(*plainIntent)(it), it.Args.Raw(), it.Result, facts})
}

// UnmarshalJSON reads what MarshalJSON wrote.
func (it *Intent) UnmarshalJSON(data []byte) error {
	encoded := encodedIntent{plainIntent: (*plainIntent)(it)}
	if err := json.Unmarshal(data, &encoded); err != nil {
		return err
	}
	it.Args = intent.NewArgs(encoded.Args)
	it.Result = encoded.Result
	return it.Unpack(encoded.Facts)
}

// MarshalJSON writes the plan for [Commit.Encode].
func (p *Plan) MarshalJSON() ([]byte, error) {
	facts, err := p.Pack()
	if err != nil {
		return nil, err
	}
	return json.Marshal(encodedPlan{(*plainPlan)(p), facts})
}

// UnmarshalJSON reads what MarshalJSON wrote.
func (p *Plan) UnmarshalJSON(data []byte) error {
	encoded := encodedPlan{plainPlan: (*plainPlan)(p)}
	if err := json.Unmarshal(data, &encoded); err != nil {
		return err
	}
	return errors.Join(p.ParseSpec(), p.Unpack(encoded.Facts))
}
