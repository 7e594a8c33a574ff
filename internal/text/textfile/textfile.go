// Package textfile owns the reading of text as editors and shells save it.
package textfile

import (
	"bytes"
	"fmt"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode returns a file's text as UTF-8, with no byte-order mark and with "\n"
// ending its lines. It reads UTF-8, and UTF-16 that begins with a byte-order mark.
// Anything else is an error, since a guess could change a name or an amount.
func Decode(data []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, fmt.Errorf("the file cannot be decoded: %w; save it as UTF-8", err)
	}
	ending := "\r\n"
	if bytes.IndexByte(text, '\n') < 0 {
		ending = "\r"
	}
	text = bytes.ReplaceAll(text, []byte(ending), []byte("\n"))

	// IndexRune finds a byte that is not UTF-8, and also the U+FFFD that the decoder puts
	// in place of broken UTF-16. Only a file that is valid UTF-8 may hold one of its own.
	if at := bytes.IndexRune(text, utf8.RuneError); at >= 0 && !utf8.Valid(data) {
		return nil, fmt.Errorf("line %d is not UTF-8, so the file is damaged or in another encoding; save it as UTF-8", line(text[:at]))
	}
	if at := bytes.IndexByte(text, 0); at >= 0 {
		return nil, fmt.Errorf("line %d holds a NUL byte, so the file is not text or is in another encoding; save it as UTF-8", line(text[:at]))
	}
	return text, nil
}

func line(before []byte) int { return bytes.Count(before, []byte("\n")) + 1 }
