package outbox

import (
	"crypto/sha256"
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
}

func TestAStoredEventStillOpens(t *testing.T) {
	stored, _ := hex.DecodeString("fe0415001328726566756e642d3130343231fa1500353650000c74696d654215005110150036366900106167656e744216000c746f6f6c" +
		"4215000872756e422900553c365600be4702463e000475733a6c003a5d02363200516815009d36bb002e73022e1b0008227d7d")
	back, err := unpack(stored)
	if sum := sha256.Sum256(back); err != nil || hex.EncodeToString(sum[:8]) != "274bf04a6c7f1e57" {
		t.Errorf("it opens as %s (%x), %v", back, sum[:8], err)
	}
}
