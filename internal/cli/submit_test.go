package cli

import (
	"encoding/binary"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/dev/faulty"
)

func TestFilesAsPeopleSaveThem(t *testing.T) {
	t.Parallel()
	const a, b = `{"id":"a", "tool":"t", "args":{"n":9007199254740993,"s":"}\"{é"}}`, "{\n  \"id\": \"b\",\n  \"tool\": \"t\"\n}"
	var wide []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + a + "\r\n" + b)) {
		wide = binary.LittleEndian.AppendUint16(wide, unit)
	}
	for _, file := range []string{a + b, "\n" + a + "\n\n" + b + "\n", "[" + a + ",\n" + b + "]", "[" + a + "][" + b + "]", "\ufeff" + a + "\r\n\ufeff" + b, string(wide)} {
		got, err := (&app{}).readSubmissions(t.Context(), []string{tempFile(t, file)})
		if err != nil || len(got) != 2 || string(got[0].Raw) != a || string(got[1].Raw) != b {
			t.Errorf("%q gave %v, %v", file, got, err)
		}
	}
}

func TestEveryFaultIsNamedAndNothingIsSent(t *testing.T) {
	w := newWorld(t)
	good := pay("good", 1)
	w.submit(good+"{\"id\": \"open\", \"tool\": \"pay\"\n\n{\"id\": \"x\"}\n{\n \"id\": \"y\",\n \"id\": \"z\"\n}\nwords\n"+good).
		is(1, "line 2, column", `line 4: "tool" is missing`, "line 7, column", "line 9, column 1", "nothing was sent")
	w.submit("["+good+",]").is(1, "line 2: a comma comes before")
	w.submit("["+good+good+"]").is(1, "line 2: a comma is missing")
	w.submit("["+good).is(1, "not closed")
	w.submit("["+good+", 7]").is(1, "line 2, column 3")
	w.submit(" \n[]").is(1, "holds no intent")
	w.submit(`{"id": "big", "tool": "pay", "reason": "`+strings.Repeat("x", intent.MaxSize)+`"}`).is(1, "512 KiB")
	w.submit(strings.Repeat("{}\n", 500)).is(1, "the rest was not checked")
	w.sam("intent list").is(0, "No intent")
}

func TestSubmitExitsWithTheWorstOutcome(t *testing.T) {
	w := newWorld(t)
	w.Provider.Script("refused", faulty.Refuse(400))
	w.Provider.Script("lost", faulty.LoseReply)
	file := pay("paid", 1)
	w.submit(file).is(0, "paid succeeded")
	file += pay("held", 999)
	w.submit(file).is(5, "succeeded paid (seen before)", "held held waits for finance")
	file += pay("refused", 1)
	w.submit(file).is(3, "failed refused semantic")
	file += pay("lost", 1)
	w.submit(file).is(4, "unknown lost")
	w.submit(pay("paid", 2)+pay("after", 1), "--json").is(1, `"code":"conflict"`, `"id":"after"`)
	w.submit(`{"id": "twin", "tool": "pay", "args": {"order": "lost", "amount": 1}}`).is(5, "duplicate")
	w.as("sam", "", "case", "resolve", w.caseOf("lost"), "--happened", "--note", "seen").is(0)
	w.submit(`{"id": "twin", "tool": "pay", "args": {"order": "lost", "amount": 1}}`).is(0, "duplicate")
	w.effects(map[string]int{"paid": 1, "held": 0, "refused": 0, "lost": 1, "after": 1})

	listed := decode[intent.Page[intent.View]](w.sam("intent list --json")).Items
	slices.SortFunc(listed, func(a, b intent.View) int { return a.CreatedAt.Compare(b.CreatedAt) })
	var order []string
	for _, v := range listed {
		order = append(order, v.ID)
	}
	if got := strings.Join(order, " "); got != "paid held refused lost after twin" {
		t.Errorf("admitted in the order %s", got)
	}
}

func TestAnyIDReachesItsIntent(t *testing.T) {
	w := newWorld(t)
	for _, id := range []string{"..", ".", "a/b?c#d %2F é", "x/explain"} {
		w.submit(pay(id, 1)).is(0)
		if got := decode[intent.View](w.sam("intent show --json", id).is(0)); got.ID != id {
			t.Errorf("asked for %q, and got %q", id, got.ID)
		}
	}
}

func TestOthersTextCannotSteerTheTerminal(t *testing.T) {
	w := newWorld(t)
	const id, escaped = "x\u202e\u200b", `\u001b[2J\u009b\u202e\nFORGED`
	w.Provider.Always("", faulty.RefuseWith(401, "\x1b[2J\u009b\u202e\nFORGED", nil))
	results := []result{w.submit(`{"id": "` + id + `", "tool": "pay", "reason": "` + escaped + `", "args": {"order": "` + "\u202e\u009b" + `"}}`).is(3)}
	for _, line := range []string{"intent list", "intent show " + id, "intent explain " + id, "dead list", "dead show " + id, "case list",
		"case show " + w.caseOf("pay"), "dead replay --all --dry-run", "tool suggest pay"} {
		results = append(results, w.sam(line).is(0), w.sam(line, "--json").is(0))
	}
	results = append(results, w.sam("intent undo", id).is(1), w.sam("intent show", id+"\x1b").is(1), w.submit("{\"\u202e\": 1}").is(1))
	for _, r := range results {
		if all := r.stdout + r.stderr; strings.ContainsAny(all, "\x1b\u009b\u202e\u200b") || strings.Contains(all, "\nFORGED") {
			t.Errorf("%q printed %q", r.args, all)
		}
	}
	if view := decode[intent.View](w.sam("intent show --json", id)); view.ID != id || view.Reason != "\x1b[2J\u009b\u202e\nFORGED" {
		t.Errorf("--json changed a value: %+v", view)
	}
}

func TestCommandsToPasteQuoteTheirIDs(t *testing.T) {
	t.Parallel()
	for id, want := range map[string]string{
		"p~step":    "semel plan undo p~step --yes",
		"it's $(x)": `semel plan undo 'it'\''s $(x)' --yes`,
		"--all":     "semel plan undo --yes -- --all",
		"'\u200b":   `semel plan undo $'\x27\u200b' --yes`,
	} {
		if got := command("plan undo", id, "--yes"); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
