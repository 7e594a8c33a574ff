package rules

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/semelhq/semel/dedupe"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/catalog"
	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/tool"
)

// Databases hold these. If one changes, a twin from before an upgrade goes
// unseen and takes effect again, so mend the code and never this table.
func TestStoredMarksNeverChange(t *testing.T) {
	t.Parallel()
	args := intent.NewArgs([]byte(`{"order":"a"}`))
	it := &record.Intent{ID: "a", Agent: "bot", Tool: "pay", Run: "r", Fingerprint: dedupe.OfCall("pay", args), Payload: record.Payload{Args: args}}
	cfg, pay := catalog.New(catalog.Spec{Namespace: "semel"}), tool.New("pay", nil)
	pay.Policy.OrderBy = func(intent.Call) (json.RawMessage, error) { return []byte(`["a", 1.0]`), nil }
	effect := func(group string, perRun bool) dedupe.Mark {
		pay.Policy.Twins = tool.Twins{Key: pay.Policy.OrderBy, Group: group, PerRun: perRun}
		marks, _, err := effectMarks(cfg, it, pay)
		if err != nil {
			t.Fatal(err)
		}
		return marks[0]
	}
	line, err := lineOf(cfg, it, pay)
	if err != nil {
		t.Fatal(err)
	}
	pinned := map[string]bool{}
	for _, pin := range []struct {
		kind string
		got  dedupe.Mark
		want string
	}{
		{"run", it.RunMarks()[0], "60fa33d80836e7dc5ed33e504b73e77b"},
		{"question", it.EqualInQuestionMarks()[0], "5b73c45d26ed7cf48f374da03adc7035"},
		{"questioned", record.InQuestionUnder(it.RunMarks()[0]), "35ece44437b514689b22f39f43da42aa"},
		{"refused", it.RefusalMarks()[0], "6e0eaf4bfc5d66826fa031659cf2d329"},
		{"repeat", record.RepeatMark("a"), "5179e276d330942fa81ae72965864529"},
		{"dead", record.DeadMark("pay"), "48316e1d763938a4764b44eea7b7a1f5"},
		{"unmarked", record.UnmarkedImportMark("pay"), "59b36b31e5c2dbc457b0bf1aa675fcb5"},
		{"follows", record.AwaitsUpdateMark("a", 1), "2f14dbc152be580197af18592e5ddcb4"},
		{"leans", record.DuplicateOfMark("a"), "240ab8ba7197f9ab25e7f8ca01be63b2"},
		{"minted", it.MarksOfGeneratedID()[0], "415f3869423124bceb18a7e1bb059196"},
		{"denied", record.DeniedUnder(it.RunMarks()[0]), "57d81320f0a46828f58158152108983b"},
		{"request", record.RequestHash("pay", []byte("a")), "3df7168bfc367019cafb54b469ae9455"},
		{"key", record.KeyMark("pay", "k"), "1fe57770e16345649580e47ef2981d58"},
		{"overwrote", record.OverwroteMark("pay"), "578097d358b43bcde2f7aa2d0f2ec849"},
		{"about", record.AboutMark("Jo <JO@example.com>"), "10f2b9aa6170d47eb91c6c9f5e2bcd89"},
		{"account", record.AccountMark("daily", "bot"), "bd7d55923e01d0582bab304e708af312"},
		{"line", line, "868777dd8a2d8a054bfd4aed45500327"},
		{"passed", record.EnteredLineMark(line), "a0cb22c94c2d910ed6e17e5f163c3c94"},
		{"effect", effect("", false), "8d50584ee2d8ed4df7073525e884e635"},
		{"effect", effect("refunds", true), "c9eed26308ceb4003f480492c30175c2"},
	} {
		pinned[pin.kind] = true
		if fmt.Sprintf("%x", pin.got) != pin.want {
			t.Errorf("the mark %q is %x, and was %s", pin.kind, pin.got, pin.want)
		}
	}

	sources, _ := filepath.Glob("../*/*.go") // the pattern is well formed
	for _, source := range sources {
		text, err := os.ReadFile(source)
		if err != nil {
			t.Fatal(err)
		}
		for _, made := range regexp.MustCompile(`(?:NewMark|callMarks)\("(\w+)"`).FindAllSubmatch(text, -1) {
			if !pinned[string(made[1])] {
				t.Errorf("%s makes a mark %q; add it to this table", source, made[1])
			}
		}
	}
}

// During a rollout, executors of two versions keep out of each other's way only by these names.
func TestLockNamesNeverChange(t *testing.T) {
	t.Parallel()
	mark := dedupe.Mark([]byte(strings.Repeat("x", 16)))
	for key, want := range map[record.Key]string{
		record.ClaimKey.Of("a"): "ia", intentKey("a"): "ia", intentKey("a~b~undo"): "ia", familyKey("a"): "ia",
		markKey(mark): "mxxxxxxxxxxxxxxxx", lineKey(mark): "lxxxxxxxxxxxxxxxx", record.FlowLockKey.Of("pay"): "wpay", record.KeyOfReference("pay", "r"): "epay\nr",
		record.TopicKey.Of(deadTopic("pay")): "odead pay", record.TopicKey.Of(stoppedTopic("pay")): "ostopped pay",
	} {
		if got, _ := key.Lock(); got != want {
			t.Errorf("the lock of %c %q is %q, and was %q", key.Kind, key.Name, got, want)
		}
	}
}
