// Package secret owns the set of secrets, and their removal from text that is
// about to be stored, logged or shown.
package secret

import (
	"bytes"
	"encoding/binary"
	"errors"
	"sync"

	"github.com/semelhq/semel/tool"
)

// minLength is the fewest bytes in a secret that is scrubbed. A shorter one
// would match ordinary words, so it is kept out of messages by never being put in.
const minLength = 8

const filterBits = 16

// A Set holds secrets. It is safe for concurrent use. The zero value is empty,
// and so is a nil Set, to which nothing can be added.
type Set struct {
	mu sync.RWMutex
	// forms holds every spelling under its first minLength bytes, so that a text
	// is read once however many secrets there are.
	forms map[uint64][]string
	// filter has a bit set for each key of forms, and spares most map lookups.
	filter [1 << filterBits / 64]uint64
	// holds counts the reasons for which each value is kept.
	holds map[string]int
	// generations has what Rotate keeps under each name, oldest first.
	generations map[string][][]string
}

func slot(head uint64) (word, bit uint64) {
	hash := head * 0x9E3779B97F4A7C15 >> (64 - filterBits)
	return hash / 64, 1 << (hash % 64)
}

// Scrub returns text with [tool.Redacted] in place of each secret. Scrub before
// cutting a text: half a secret is not recognized.
func (s *Set) Scrub(text string) string {
	if clean, found := s.ScrubBytes([]byte(text)); found {
		return string(clean)
	}
	return text
}

// ScrubError returns an error that quotes no secret as it is, and nil for nil. Of any other it keeps only the scrubbed text.
func (s *Set) ScrubError(err error) error {
	if err != nil && s.Holds(err.Error()) {
		return errors.New(s.Scrub(err.Error()))
	}
	return err
}

// Holds reports whether text has a secret in it.
func (s *Set) Holds(text string) bool { return len(s.find([]byte(text))) > 0 }

// ScrubBytes is [Set.Scrub], and reports whether it found a secret. It never changes its argument.
func (s *Set) ScrubBytes(text []byte) ([]byte, bool) {
	spans := s.find(text)
	if len(spans) == 0 {
		return text, false
	}
	clean, done := make([]byte, 0, len(text)), 0
	for _, found := range spans {
		clean = append(append(clean, text[done:found.start]...), tool.Redacted...)
		done = found.end
	}
	return append(clean, text[done:]...), true
}

type span struct{ start, end int }

// find merges secrets that overlap, so that removing one leaves no piece of the other.
func (s *Set) find(text []byte) (spans []span) {
	if s == nil {
		return nil
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	for at := 0; at+minLength <= len(text); at++ {
		head := binary.LittleEndian.Uint64(text[at:])
		if word, bit := slot(head); s.filter[word]&bit == 0 {
			continue
		}
		for _, form := range s.forms[head] {
			end := at + len(form)
			if end > len(text) || string(text[at:end]) != form {
				continue
			}
			if last := len(spans) - 1; last >= 0 && at < spans[last].end {
				spans[last].end = max(spans[last].end, end)
			} else {
				spans = append(spans, span{at, end})
			}
		}
	}
	return spans
}

// ScrubBroken is [Set.ScrubBytes] for a text that somebody else has cut short.
// It also drops an ending with which a secret begins.
func (s *Set) ScrubBroken(text []byte) ([]byte, bool) {
	text, found := s.ScrubBytes(text)
	if s == nil {
		return text, found
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	const minPrefix = 4 // fewer bytes than this give nothing away
	drop := 0
	for _, forms := range s.forms {
		for _, form := range forms {
			whole := []byte(form)
			for n := min(len(whole), len(text)); n >= minPrefix && n > drop; n-- {
				if bytes.HasSuffix(text, whole[:n]) {
					drop = n
				}
			}
		}
	}
	return text[:len(text)-drop], found
}
