package intent

import (
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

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
