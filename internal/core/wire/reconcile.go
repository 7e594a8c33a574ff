package wire

import (
	"time"

	"github.com/semelhq/semel/intent"
)

// These bound one [Reconcile]. A file goes whole, since two effects of one intent may be anywhere in it.
const (
	MaxReconcileRows  = 100_000
	MaxReconcileBytes = 32 << 20
	ReconcileWithin   = 10 * time.Minute
)

// A Reconcile is the body of POST /v1/tools/{name}/reconcile.
type Reconcile struct {
	Rows []ExportRow `json:"rows"`
	// Apply needs a Note, and the tool's owner role. Without it nothing changes.
	Apply bool   `json:"apply,omitempty"`
	Note  string `json:"note,omitempty"`
}

// An ExportRow is one effect that a provider lists. Its key or id names the intent. If it has neither, its reference does.
type ExportRow struct {
	// Line is what the answer calls the row. Its default is the row's place in the request, from 1.
	Line      int    `json:"line,omitempty"`
	Key       string `json:"key,omitempty"`
	ID        string `json:"id,omitempty"`
	Reference string `json:"reference,omitempty"`
}

// A Reconciliation answers a [Reconcile]. It has an item for each intent
// that the rows name, and one for each row that names none, in the order of the rows.
type Reconciliation struct {
	Items []Reconciled `json:"items"`
}

// Reconciled is what some rows did, or would do. Its id is empty if they name no one intent.
type Reconciled struct {
	intent.BulkItem
	Lines []int `json:"lines"`
}

// These are the actions of a [Reconciled], besides [intent.Skip].
const (
	Settle     intent.Action = "settle"
	Contradict intent.Action = "contradict"
	Agree      intent.Action = "agree"
	NotKnown   intent.Action = "not_known"
)
