package wire

import (
	"time"

	"github.com/semelhq/semel/intent"
)

// The values of [Restore.State].
const (
	Running   = "running"
	Repairing = "repairing"
	Stopped   = "stopped"
)

// A Restore says whether the database has been compared with the witness since it last started or was restored.
type Restore struct {
	State string `json:"state"`
	// Why says what has stopped it.
	Why string `json:"why,omitempty"`
	// Unwitnessed counts the commits that were acted on while the witness was away, and that it still lacks, up to 256.
	Unwitnessed int `json:"unwitnessed"`
	// LastRepair is the last that wrote anything back, or that an admin accepted. An operator who is limited to some tools is not told.
	LastRepair *PastRepair `json:"last_repair,omitempty"`
}

// A PastRepair says when a repair ended, and what it did. The audit trail has the admin's note.
type PastRepair struct {
	At time.Time `json:"at"`
	intent.Repair
}
