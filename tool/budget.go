package tool

import (
	"encoding/json"
	"time"

	"github.com/semelhq/semel/intent"
)

// A Budget bounds what the intents of some tools spend in a sliding window, across all executors.
// Its functions must be as quick and as steady as those of a [Policy].
type Budget struct {
	// Name identifies the budget. What was spent stays with the name and the values of Per, when anything else changes.
	Name  string
	Tools []string
	// Sum gives what a call spends: a JSON number, or a decimal in a JSON string. With nil, each call spends 1.
	Sum func(intent.Call) (json.RawMessage, error)
	// Per, if set, gives each of its JSON values an account of its own, which may spend Max.
	Per    func(intent.Call) (json.RawMessage, error)
	Max    json.Number
	Window time.Duration
	// Refuse fails an intent that does not fit. Otherwise it is held for its tool's owner.
	Refuse bool
}
