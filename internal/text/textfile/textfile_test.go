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
		for _, prefix := range []string{"", mark} {
			text := prefix + strings.ReplaceAll(want, "\n", ending)
			for _, saved := range []string{text, wide(text, binary.LittleEndian), wide(text, binary.BigEndian)} {
				if got, err := Decode([]byte(saved)); err != nil || string(got) != want {
					t.Errorf("Decode(%q) = %q, %v", saved, got, err)
				}
			}
		}
	}
}

func TestErrorsNameTheCause(t *testing.T) {
	t.Parallel()
	for saved, want := range map[string]string{
		"a\nb: caf\xe9":          "line 2 holds the byte 0xE9",
		"ab\x00":                 "NUL",
		"\xff\xfea\x00b":         "middle of a character",
		"\xff\xfe\x3d\xd8a\x00":  "half of a UTF-16",
		"\xff\xfe\x00\x00a\x00b": "UTF-32",
		"\x1f\x8b\x08":           "compressed",
	} {
		if _, err := Decode([]byte(saved)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Decode(%q): %v, want %q", saved, err, want)
		}
	}
}
