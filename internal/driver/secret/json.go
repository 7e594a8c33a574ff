package secret

import (
	"bytes"
	"encoding/json"

	"github.com/semelhq/semel/internal/text/plainjson"
	"github.com/semelhq/semel/tool"
)

// ScrubJSON scrubs a valid JSON document, however its strings are escaped, and
// reports whether it found a secret. What it returns is valid JSON, in which
// whatever held no secret is spelled as before.
func (s *Set) ScrubJSON(document []byte) ([]byte, bool) {
	if s == nil || bytes.IndexByte(document, '\\') < 0 && len(s.find(document)) == 0 {
		return document, false
	}
	var clean []byte
	done := 0
	for at := 0; at < len(document); {
		end := tokenEnd(document, at)
		if replacement := s.scrubToken(document[at:end]); replacement != nil {
			clean = append(append(clean, document[done:at]...), replacement...)
			done = end
		}
		at = end
	}
	if done > 0 {
		document = append(clean, document[done:]...)
	}
	// A secret that is itself JSON spans tokens, and only text can lose it.
	if text, found := s.ScrubBytes(document); found {
		return quote(string(text)), true
	}
	return document, done > 0
}

// tokenEnd steps over a string, a number, or else one byte.
func tokenEnd(document []byte, at int) int {
	if document[at] == '"' {
		for at++; at < len(document) && document[at] != '"'; at++ {
			if document[at] == '\\' {
				at++
			}
		}
		return min(at+1, len(document))
	}
	rest := bytes.TrimLeft(document[at:], "0123456789+-.eE")
	return max(at+1, len(document)-len(rest))
}

// scrubToken is nil if the token holds no secret.
func (s *Set) scrubToken(token []byte) []byte {
	if len(token) < minLength {
		return nil
	}
	var text string
	if token[0] == '"' && bytes.IndexByte(token, '\\') >= 0 && json.Unmarshal(token, &text) == nil {
		if clean, found := s.ScrubBytes([]byte(text)); found {
			return quote(string(clean))
		}
	}
	if len(s.find(token)) == 0 {
		return nil
	}
	if token[0] == '"' && json.Unmarshal(token, &text) == nil && s.Holds(text) {
		return quote(s.Scrub(text))
	}
	return quote(tool.Redacted)
}

func quote(text string) []byte {
	quoted, _ := plainjson.Marshal(text) // a string always can be
	return quoted
}
