package cli

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/text/terminal"
)

// maxFaults bounds the report on a file that is not what it was taken for.
const maxFaults = 50

// A splitter finds where each submission in a file begins and ends. Judging them is left to [intent.Parse].
type splitter struct {
	name   string
	text   []byte
	rest   []byte
	line   int
	found  []intent.Submission
	faults []error
}

// parseSubmissions reads objects, or arrays of them, one after another. It returns all of them, or every fault.
func parseSubmissions(name string, text []byte) ([]intent.Submission, error) {
	s := &splitter{name: name, text: text, rest: text, line: 1}
	for s.more() {
		if s.take('[') {
			s.array()
		} else if !s.value() {
			s.broken()
		}
	}
	switch {
	case len(s.faults) >= maxFaults:
		return nil, errors.Join(append(s.faults, errors.New("the rest was not checked, and nothing was sent"))...)
	case len(s.faults) > 0:
		return nil, errors.Join(append(s.faults, errors.New("nothing was sent"))...)
	case len(s.found) == 0:
		return nil, fmt.Errorf(`%s holds no intent; write one such as {"id": "hello-1", "tool": "ping"}`, name)
	}
	return s.found, nil
}

func (s *splitter) advance(n int) {
	s.line += bytes.Count(s.rest[:n], []byte("\n"))
	s.rest = s.rest[n:]
}

// more skips blanks, and the byte-order marks of files that were joined.
func (s *splitter) more() bool {
	s.advance(len(s.rest) - len(bytes.TrimLeft(s.rest, " \t\r\n\ufeff")))
	return len(s.rest) > 0 && len(s.faults) < maxFaults
}

func (s *splitter) take(c byte) bool {
	found := s.more() && s.rest[0] == c
	if found {
		s.advance(1)
	}
	return found
}

// fault records an error in what comes next. The parser counts its positions from there, and a person from the top.
func (s *splitter) fault(err error) {
	place, message := fmt.Sprintf("line %d", s.line), err.Error()
	var line, column int
	if _, err := fmt.Sscanf(message, "line %d, column %d:", &line, &column); err == nil {
		if before := s.text[:len(s.text)-len(s.rest)]; line == 1 {
			column += utf8.RuneCount(before[bytes.LastIndexByte(before, '\n')+1:])
		}
		place = fmt.Sprintf("line %d, column %d", s.line+line-1, column)
		_, message, _ = strings.Cut(message, ": ")
	}
	s.faults = append(s.faults, fmt.Errorf("%s, %s: %s", s.name, place, terminal.Line(message)))
}

// value takes the next JSON value, and reports false if its end cannot be found.
func (s *splitter) value() bool {
	decoder := json.NewDecoder(bytes.NewReader(s.rest))
	if !bytes.HasPrefix(s.rest, []byte("{")) || decoder.Decode(new(json.RawMessage)) != nil {
		return false
	}
	end := int(decoder.InputOffset())
	if submission, err := intent.Parse(s.rest[:end]); err != nil {
		s.fault(err)
	} else {
		s.found = append(s.found, submission)
	}
	s.advance(end)
	return true
}

// broken reports what is not a JSON object, and goes on at the next line that opens one.
func (s *splitter) broken() {
	end := bytes.Index(s.rest, []byte("\n{"))
	if end < 0 {
		end = len(s.rest)
	}
	_, err := intent.Parse(bytes.TrimSpace(s.rest[:min(end, intent.MaxSize)]))
	s.fault(cmp.Or(err, intent.ErrTooLarge))
	s.advance(end)
}

// array gives up on the file at a fault of syntax, since nothing then says where the next item begins.
func (s *splitter) array() {
	for first := true; !s.take(']'); first = false {
		separated := first || s.take(',')
		switch {
		case len(s.faults) >= maxFaults:
		case !s.more():
			s.fault(errors.New("the array is not closed; end it with ]"))
		case !separated:
			s.fault(errors.New("a comma is missing between the array's items"))
		case s.rest[0] == ']':
			s.fault(errors.New("a comma comes before the closing ]; remove it"))
		default:
			if s.value() {
				continue
			}
			s.broken()
		}
		s.rest = nil
		return
	}
}
