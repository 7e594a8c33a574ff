package dedupe

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"time"
)

// A Mark is a property by which intents find each other, such as "these
// arguments, in this run". An intent holds a mark while the property is true of it.
type Mark [16]byte

// NewMark derives a mark from its kind and its parts, each a string or a decoded JSON value.
func NewMark(kind string, parts ...any) Mark {
	sum := sha256.Sum256(appendValue(appendText(make([]byte, 0, 128), 'M', kind), parts))
	return Mark(sum[:len(Mark{})])
}

// MarshalText writes the mark in hexadecimal.
func (m Mark) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, m[:]), nil }

// UnmarshalText reads what MarshalText wrote.
func (m *Mark) UnmarshalText(text []byte) error {
	if len(text) != hex.EncodedLen(len(m)) {
		return fmt.Errorf("a mark has %d hexadecimal digits, not %d", hex.EncodedLen(len(m)), len(text))
	}
	_, err := hex.Decode(m[:], text)
	return err
}

// A Holder is an intent that holds a mark.
type Holder struct {
	Mark   Mark
	Intent string
	// Since orders a mark's holders. Until, if set, is when the hold lapses.
	Since, Until time.Time
}
