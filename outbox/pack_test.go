package outbox

import (
	"encoding/hex"
	"strings"
	"testing"
)

func TestAnEventIsStoredSmallAndComesBackWhole(t *testing.T) {
	event := strings.ReplaceAll(commonWords, `""`, `"refund-1042"`)
	stored, packed := pack([]byte(event))
	if back, err := unpack(stored); !packed || err != nil || string(back) != event || len(stored) > len(event)/2 {
		t.Errorf("%d bytes were stored as %d, and came back as %s, %v", len(event), len(stored), back, err)
	}
	t.Log(hex.EncodeToString(stored))
}
