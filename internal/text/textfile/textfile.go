// Package textfile owns the reading of text as editors and shells save it.
package textfile

import (
	"bytes"
	"fmt"
	"io"
	"os"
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

// A Limit is the size of the largest text that is read.
type Limit struct {
	MiB int
	// Cure says what to do about a larger one.
	Cure string
}

// Read is [Decode] for all that r holds. Name is the text's in an error.
func (l Limit) Read(name string, r io.Reader) ([]byte, error) {
	most := int64(l.MiB) << 20
	data, err := io.ReadAll(io.LimitReader(r, most+1))
	switch {
	case err != nil:
		return nil, err
	case int64(len(data)) > most:
		return nil, fmt.Errorf("%s is larger than %d MiB; %s", name, l.MiB, l.Cure)
	}
	data, err = Decode(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return data, nil
}

// ReadFile is [Limit.Read] for a file. If that cannot be opened or read, the error is an [*os.PathError].
func (l Limit) ReadFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return l.Read(path, file)
}
