package terminal

import (
	"context"
	"encoding/json"
	"io"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestLineSpellsOutWhatWouldNotShow(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"café 返金 🙂":                "café 返金 🙂",
		"\x1b[2J\u009b1m\x7f":      `\u001b[2J\u009b1m\u007f`,
		"a\r\nb\tc\u2028":          `a\u000d\nb\tc\u2028`,
		"\u202e\u2066\u200b\u3164": `\u202e\u2066\u200b\u3164`,
		"\U000e0041\ufe0f":         `\udb40\udc41\ufe0f`,
		"\x9b":                     "\ufffd",
	} {
		if got := Line(text); got != want {
			t.Errorf("Line(%q) = %s, want %s", text, got, want)
		}
	}
}

func TestJSONIsSafeAndKeepsItsValue(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.String().Draw(t, "text") + "\\\u202e\u009b"
		var out strings.Builder
		NewScreen(&out).JSON(text)
		var back string
		if err := json.Unmarshal([]byte(out.String()), &back); err != nil || back != text {
			t.Fatalf("%q came back as %q: %v", text, back, err)
		}
		if strings.ContainsFunc(strings.TrimSuffix(out.String(), "\n"), Hidden) {
			t.Fatalf("%q holds a hidden character", out.String())
		}
	})
}

func TestTableLinesUpWithColourAndWideText(t *testing.T) {
	t.Parallel()
	table := &Table{}
	table.Row("返金", 1)
	table.Row(Red.Of("\x1b"), 2)
	for color, want := range map[bool]string{false: "返金    1\n\\u001b  2\n", true: "返金    1\n\x1b[31m\\u001b\x1b[0m  2\n"} {
		var out strings.Builder
		if (&Screen{w: &out, Color: color}).Table(table); out.String() != want {
			t.Errorf("got %q, want %q", out.String(), want)
		}
	}
}

func TestProgressIsOnlyForATerminal(t *testing.T) {
	t.Parallel()
	for _, interactive := range []bool{false, true} {
		var out strings.Builder
		if (&Screen{w: &out, Interactive: interactive}).Progress("replay", 1, 2); strings.HasSuffix(out.String(), "1/2") != interactive {
			t.Errorf("interactive %v: wrote %q", interactive, out.String())
		}
	}
}

func TestOnlyAYesConfirms(t *testing.T) {
	t.Parallel()
	screen := NewScreen(io.Discard)
	for answer, want := range map[string]bool{"y\n": true, " YES\r\n": true, "\n": false, "": false, "yikes\n": false} {
		if got := screen.Confirm(t.Context(), strings.NewReader(answer), "Go on?"); got != want {
			t.Errorf("%q gave %v", answer, got)
		}
	}
	silent, writer := io.Pipe()
	defer func() { _ = writer.Close() }()
	ctx, cancel := context.WithCancel(t.Context())
	if cancel(); screen.Confirm(ctx, silent, "Go on?") {
		t.Error("an interruption confirmed")
	}
}
