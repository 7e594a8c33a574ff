package receipt

import (
	"testing"

	"github.com/semelhq/semel/intent"
)

// Under another key, a lookup would miss an old receipt and its effect would be made again, so mend the code and never this key.
func TestReceiptKeysNeverChange(t *testing.T) {
	t.Parallel()
	book := &Book{Namespace: "semel", Tool: "refund"}
	call := intent.Call{ID: "refund-1", Key: "a later key", Attempt: 2, Args: intent.NewArgs([]byte(`{"charge":"ch_1","amount":1500}`))}
	if got, want := book.key(call), "61abd8be-e998-53f5-983c-f21cb02fc77c"; got != want {
		t.Errorf("the receipt's key is %s, and was %s", got, want)
	}
}
