package record

import (
	"time"

	"github.com/semelhq/semel/intent"
)

// A Case is the record of a case. While it is open, its intent or plan has a copy.
type Case struct {
	intent.Case
	// Topic is what the case is about, if no intent or plan owns it. A topic has at most one open case.
	Topic string `json:"topic,omitempty"`
	// Need is what an approval would satisfy.
	Need *ApprovalNeed `json:"gate,omitempty"`
	// About is the intent on which a plan has stalled.
	About string `json:"about,omitempty"`
	// Reset is when the run's previous loop case was acknowledged.
	Reset time.Time `json:"reset,omitzero"`
	// Revision counts the approvals that have left it open.
	Revision int `json:"revision,omitempty"`

	unknown *unknownKeys
}

// plainCase is a case without its JSON methods.
type plainCase Case

// MarshalJSON gives the stored form.
func (c Case) MarshalJSON() ([]byte, error) { return encodeWith(plainCase(c), c.unknown) }

// UnmarshalJSON reads the stored form.
func (c *Case) UnmarshalJSON(data []byte) (err error) {
	c.unknown, err = decodeKeeping(data, (*plainCase)(c))
	return err
}
