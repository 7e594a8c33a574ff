package intent_test

import (
	"encoding/json"
	"testing"

	"github.com/semelhq/semel/intent"
)

// Without its empty list, this selection would be every dead letter of the tool.
func TestAnEmptyListOfIDsIsStillSent(t *testing.T) {
	sent, err := json.Marshal(intent.Selection{IDs: []string{}, Tool: "pay"})
	if want := `{"ids":[],"tool":"pay"}`; err != nil || string(sent) != want {
		t.Errorf("got %s (%v), want %s", sent, err, want)
	}
}
