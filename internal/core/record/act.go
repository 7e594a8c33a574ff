package record

import (
	"github.com/semelhq/semel/dedupe"
	"github.com/semelhq/semel/intent"
)

// An Act is one entry of the audit trail. It is written once, and outlives its subject.
type Act struct {
	intent.Act
	// About has the [AboutMark]s of its subject. The values are never kept here, since pruning and erasure must remove those.
	About []dedupe.Mark `json:"about,omitempty"`
}

func (a *Act) name() string { return a.ID }
