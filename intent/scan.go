package intent

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// maxExponentDigits keeps arithmetic on exponents within an int64.
const maxExponentDigits = 9

// Decode reads one JSON value strictly. Objects become map[string]any, arrays
// []any and numbers [json.Number], so no digit is lost. It refuses what
// encoding/json would repair: a repeated key, invalid UTF-8, a lone surrogate,
// and anything after the value.
func Decode(data []byte) (any, error) {
	s := scanner{data: data}
	value, err := s.value()
	if err != nil {
		return nil, err
	}
	return value, s.end()
}

type scanner struct {
	data      []byte
	at, depth int
}

func (s *scanner) fail(format string, args ...any) error {
	before := s.data[:min(s.at, len(s.data))]
	line := bytes.Count(before, []byte("\n")) + 1
	column := utf8.RuneCount(before[bytes.LastIndexByte(before, '\n')+1:]) + 1
	return fmt.Errorf("line %d, column %d: %s", line, column, fmt.Sprintf(format, args...))
}

func (s *scanner) unexpected(want string) error {
	if s.at >= len(s.data) {
		return s.fail("the JSON stops where %s should come; send the whole of it", want)
	}
	r, size := utf8.DecodeRune(s.data[s.at:])
	if r == utf8.RuneError && size == 1 {
		return s.fail("invalid UTF-8; encode the JSON as UTF-8")
	}
	return s.fail("found %q where JSON needs %s", r, want)
}

// peek skips white space and returns the next byte, or 0 at the end.
func (s *scanner) peek() byte {
	for ; s.at < len(s.data); s.at++ {
		if c := s.data[s.at]; c != ' ' && c != '\t' && c != '\r' && c != '\n' {
			return c
		}
	}
	return 0
}

// atEnd skips white space, and reports whether nothing follows it.
func (s *scanner) atEnd() bool {
	s.peek()
	return s.at >= len(s.data)
}

func (s *scanner) end() error {
	if !s.atEnd() {
		return s.fail("more follows the JSON value; send exactly one")
	}
	return nil
}

func (s *scanner) word(word string) bool {
	s.peek()
	if !bytes.HasPrefix(s.data[s.at:], []byte(word)) {
		return false
	}
	s.at += len(word)
	return true
}

func (s *scanner) value() (any, error) {
	switch c := s.peek(); {
	case c == '{':
		object := map[string]any{}
		return object, s.object(func(key string) (err error) {
			object[key], err = s.value()
			return err
		})
	case c == '[':
		array := []any{}
		err := s.list('[', ']', func() error {
			item, err := s.value()
			array = append(array, item)
			return err
		})
		return array, err
	case c == '"':
		return s.text()
	case c == '-' || '0' <= c && c <= '9':
		return s.number()
	case s.word("true"):
		return true, nil
	case s.word("false"):
		return false, nil
	case s.word("null"):
		return nil, nil
	}
	return nil, s.unexpected("a value")
}

// list calls item at each element between opening and closing.
func (s *scanner) list(opening, closing byte, item func() error) error {
	if s.peek() != opening {
		return s.unexpected(fmt.Sprintf("%q", opening))
	}
	s.depth++
	if s.depth > MaxDepth {
		return s.fail("nested more than %d deep; flatten it", MaxDepth)
	}
	s.at++
	for more := s.peek() != closing; more; more = s.word(",") {
		if err := item(); err != nil {
			return err
		}
	}
	if s.peek() != closing {
		return s.unexpected(fmt.Sprintf("',' or %q", closing))
	}
	s.at++
	s.depth--
	return nil
}

// object calls member with each key, to read that key's value.
func (s *scanner) object(member func(key string) error) error {
	seen := map[string]bool{}
	return s.list('{', '}', func() error {
		if s.peek() != '"' {
			return s.unexpected("a key in double quotes")
		}
		start := s.at
		key, err := s.text()
		if err != nil {
			return err
		}
		if seen[key] {
			s.at = start
			return s.fail("the key %.80q is repeated; give it once", key)
		}
		seen[key] = true
		if !s.word(":") {
			return s.unexpected("':'")
		}
		return member(key)
	})
}

func (s *scanner) number() (json.Number, error) {
	start := s.at
	s.take("-")
	if !s.take("0") && s.digits() == 0 {
		return "", s.unexpected("a digit")
	}
	if s.take(".") && s.digits() == 0 {
		return "", s.unexpected("a digit")
	}
	if s.take("eE") {
		s.take("+-")
		switch n := s.digits(); {
		case n == 0:
			return "", s.unexpected("a digit")
		case n > maxExponentDigits:
			return "", s.fail("a number's exponent has more than %d digits; send it as a string", maxExponentDigits)
		}
	}
	return json.Number(s.data[start:s.at]), nil
}

// take consumes the very next byte if it is one of these.
func (s *scanner) take(these string) bool {
	if s.at >= len(s.data) || strings.IndexByte(these, s.data[s.at]) < 0 {
		return false
	}
	s.at++
	return true
}

func (s *scanner) digits() int {
	start := s.at
	for s.at < len(s.data) && '0' <= s.data[s.at] && s.data[s.at] <= '9' {
		s.at++
	}
	return s.at - start
}

// text reads the string whose opening quote is the next byte.
func (s *scanner) text() (string, error) {
	s.at++
	var unescaped []byte
	for start := s.at; s.at < len(s.data); {
		switch c := s.data[s.at]; {
		case c == '"':
			rest := s.data[start:s.at]
			s.at++
			if unescaped == nil {
				return string(rest), nil
			}
			return string(append(unescaped, rest...)), nil
		case c == '\\':
			unescaped = append(unescaped, s.data[start:s.at]...)
			r, err := s.escape()
			if err != nil {
				return "", err
			}
			unescaped, start = utf8.AppendRune(unescaped, r), s.at
		case c < ' ':
			return "", s.fail(`a string holds a raw control character; write it as \u%04x`, c)
		case c < utf8.RuneSelf:
			s.at++
		default:
			r, size := utf8.DecodeRune(s.data[s.at:])
			if r == utf8.RuneError && size == 1 {
				return "", s.unexpected("text")
			}
			s.at += size
		}
	}
	return "", s.unexpected("a closing quote")
}

func (s *scanner) escape() (rune, error) {
	if s.at+1 < len(s.data) {
		if i := strings.IndexByte(`"\/bfnrt`, s.data[s.at+1]); i >= 0 {
			s.at += 2
			return rune("\"\\/\b\f\n\r\t"[i]), nil
		}
	}
	start := s.at
	first, ok := s.codeUnit()
	if !ok {
		return 0, s.fail(`a string holds a broken escape; write a backslash as \\`)
	}
	if !utf16.IsSurrogate(first) {
		return first, nil
	}
	second, _ := s.codeUnit()
	if r := utf16.DecodeRune(first, second); r != utf8.RuneError {
		return r, nil
	}
	s.at = start
	return 0, s.fail(`a string holds the lone surrogate \u%04x, half of a character; send the whole character`, first)
}

// codeUnit reads \uXXXX.
func (s *scanner) codeUnit() (rune, bool) {
	rest := s.data[s.at:]
	if len(rest) < 6 || rest[0] != '\\' || rest[1] != 'u' {
		return 0, false
	}
	unit, err := strconv.ParseUint(string(rest[2:6]), 16, 16)
	if err != nil {
		return 0, false
	}
	s.at += 6
	return rune(unit), true
}
