// Package textfile owns the reading of text as editors and shells really save it.
//
// It imports nothing of Semel.
package textfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"unicode/utf16"
	"unicode/utf8"
)

const (
	mark = "\ufeff"
	cure = "save it as UTF-8"
)

// Decode returns a file's text as UTF-8, with no byte-order mark and with "\n"
// ending its lines. It reads UTF-8 and UTF-16 in either byte order. Any other
// encoding is an error, since a guess could change a name or an amount.
func Decode(data []byte) ([]byte, error) {
	switch {
	case hasPrefix(data, "\xff\xfe\x00\x00"), hasPrefix(data, "\x00\x00\xfe\xff"):
		return nil, errors.New("the file is in UTF-32; " + cure)
	case hasPrefix(data, "\x1f\x8b"), hasPrefix(data, "PK\x03\x04"):
		return nil, errors.New("the file is compressed, or is an office document; " + cure + " text")
	}
	if order := utf16Order(data); order != nil {
		var err error
		data, err = fromUTF16(data, order)
		if err != nil {
			return nil, err
		}
	}
	data = bytes.TrimLeft(data, mark)
	if bytes.IndexByte(data, '\r') >= 0 {
		ending := "\r\n"
		if bytes.IndexByte(data, '\n') < 0 {
			ending = "\r"
		}
		data = bytes.ReplaceAll(data, []byte(ending), []byte("\n"))
	}
	for at := 0; at < len(data); {
		r, size := utf8.DecodeRune(data[at:])
		switch {
		case r == 0:
			return nil, fmt.Errorf("line %d holds a NUL byte, so the file is not text or mixes encodings; %s", line(data[:at]), cure)
		case r == utf8.RuneError && size == 1:
			return nil, fmt.Errorf("line %d holds the byte 0x%02X, which is not UTF-8 (Windows-1252, perhaps); %s", line(data[:at]), data[at], cure)
		}
		at += size
	}
	return data, nil
}

func hasPrefix(data []byte, prefix string) bool { return bytes.HasPrefix(data, []byte(prefix)) }

func line(before []byte) int { return bytes.Count(before, []byte("\n")) + 1 }

// utf16Order is nil unless the data is UTF-16. With no mark it goes by the first
// character, which in YAML and JSON is ASCII and so has one zero byte.
func utf16Order(data []byte) binary.ByteOrder {
	switch {
	case len(data) < 2:
		return nil
	case hasPrefix(data, "\xff\xfe"), data[0] != 0 && data[1] == 0:
		return binary.LittleEndian
	case hasPrefix(data, "\xfe\xff"), data[0] == 0 && data[1] != 0:
		return binary.BigEndian
	}
	return nil
}

func fromUTF16(data []byte, order binary.ByteOrder) ([]byte, error) {
	if len(data)%2 != 0 {
		return nil, errors.New("the file begins as UTF-16 but stops in the middle of a character; " + cure)
	}
	text := make([]byte, 0, len(data)/2)
	for ; len(data) > 0; data = data[2:] {
		r := rune(order.Uint16(data))
		if utf16.IsSurrogate(r) {
			var low rune
			if len(data) >= 4 {
				data = data[2:]
				low = rune(order.Uint16(data))
			}
			r = utf16.DecodeRune(r, low)
			if r == utf8.RuneError {
				return nil, fmt.Errorf("line %d holds half of a UTF-16 character; %s", line(text), cure)
			}
		}
		text = utf8.AppendRune(text, r)
	}
	return text, nil
}
