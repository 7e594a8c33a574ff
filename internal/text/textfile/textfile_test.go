package textfile

import (
	"encoding/binary"
	"strings"
	"testing"
	"unicode/utf16"
)

func wide(text string, order binary.AppendByteOrder) string {
	var out []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		out = order.AppendUint16(out, unit)
	}
	return string(out)
}

func TestEveryWayOfSavingReadsAlike(t *testing.T) {
	t.Parallel()
	const want = "a: é😀\nb: 订\n"
	for _, ending := range []string{"\n", "\r\n", "\r"} {
		text := strings.ReplaceAll(want, "\n", ending)
		marked := "\ufeff" + text
		for _, saved := range []string{text, marked, wide(marked, binary.LittleEndian), wide(marked, binary.BigEndian)} {
			if got, err := Decode([]byte(saved)); err != nil || string(got) != want {
				t.Errorf("Decode(%q) = %q, %v", saved, got, err)
			}
		}
	}
	if got, err := Decode([]byte("a\ufffd")); err != nil || string(got) != "a\ufffd" {
		t.Errorf("a file's own U+FFFD gave %q, %v", got, err)
	}
}

func TestErrorsNameTheCause(t *testing.T) {
	t.Parallel()
	for saved, want := range map[string]string{
		"a\nb: caf\xe9":                 "line 2 is not UTF-8",
		"\ufeffa\nb: caf\xe9":           "line 2 is not UTF-8",
		"\xff\xfea\x00b":                "line 1 is not UTF-8",
		"\xff\xfe\x3d\xd8a\x00":         "line 1 is not UTF-8",
		"\x1f\x8b\x08":                  "line 1 is not UTF-8",
		"ab\x00":                        "NUL",
		"a\x00b\x00":                    "NUL",
		"\xff\xfe\x00\x00a\x00\x00\x00": "NUL",
	} {
		if _, err := Decode([]byte(saved)); err == nil || !strings.Contains(err.Error(), want) || !strings.HasSuffix(err.Error(), "save it as UTF-8") {
			t.Errorf("Decode(%q): %v, want %q", saved, err, want)
		}
	}
}
