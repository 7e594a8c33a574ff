package intent

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// ErrTooLarge is the error for a message of more than [MaxSize] bytes.
var ErrTooLarge = errors.New("larger than 512 KiB; store the bulk elsewhere and pass a reference to it")

var byteOrderMark = []byte("\ufeff")

// Parse reads one intent, or one plan if the message has "steps". It never
// repairs: the error says what is wrong and what to send instead. The result
// shares memory with data.
func Parse(data []byte) (Submission, error) {
	top, err := parseObject(data)
	if err != nil {
		return Submission{}, err
	}
	submission := Submission{Raw: data}
	// A message with "steps": null is read as a faulty plan, unless it names a tool.
	if top.has("steps") || slices.Contains(top.names, "steps") && !top.has("tool") {
		submission.Plan = top.plan()
	} else {
		submission.Intent = top.intent()
	}
	if top.err != nil {
		return Submission{}, top.err
	}
	return submission, nil
}

func parseObject(data []byte) (*fields, error) {
	switch {
	case len(data) > MaxSize:
		return nil, ErrTooLarge
	case bytes.HasPrefix(data, []byte{0xff, 0xfe}), bytes.HasPrefix(data, []byte{0xfe, 0xff}):
		return nil, errors.New("the message is UTF-16; encode it as UTF-8")
	}
	s := scanner{data: bytes.TrimPrefix(data, byteOrderMark)}
	if s.atEnd() {
		return nil, errors.New("the message is empty; send one JSON object")
	}
	return s.onlyObject()
}

// onlyObject reads an object that nothing follows.
func (s *scanner) onlyObject() (*fields, error) {
	f, err := s.fields()
	if err != nil {
		return nil, err
	}
	return f, s.end()
}

// fields is an object whose members are read one by one. It keeps the first fault.
type fields struct {
	names  []string
	values map[string]field
	err    error
}

type field struct {
	value any
	raw   []byte
}

func (s *scanner) fields() (*fields, error) {
	if s.peek() != '{' {
		return nil, s.unexpected("an object, in braces")
	}
	f := &fields{values: map[string]field{}}
	return f, s.object(func(key string) error {
		s.peek()
		start := s.at
		value, err := s.value()
		f.names = append(f.names, key)
		f.values[key] = field{value, s.data[start:s.at]}
		return err
	})
}

func (f *fields) intent() *Intent {
	f.only("an intent", "id", "tool", "args", "run", "reason", "repeat_of", "not_before", "expires_at")
	return &Intent{
		ID: f.id(), Tool: f.name("tool", true), Args: f.args(),
		Run: f.name("run", false), Reason: f.text("reason"), RepeatOf: f.repeatOf(),
		NotBefore: f.time("not_before"), ExpiresAt: f.time("expires_at"),
	}
}

func (f *fields) fail(format string, args ...any) {
	if f.err == nil {
		f.err = fmt.Errorf(format, args...)
	}
}

func (f *fields) has(name string) bool { return f.values[name].value != nil }

func (f *fields) only(what string, known ...string) {
	for _, name := range f.names {
		if !slices.Contains(known, name) {
			f.fail("unknown field %.80q; the fields of %s are %s", name, what, strings.Join(known, ", "))
		}
	}
}

func (f *fields) text(name string) string {
	text, ok := f.values[name].value.(string)
	if !ok && f.has(name) {
		f.fail("%q must be a string; put it in double quotes", name)
	}
	return text
}

func (f *fields) name(name string, required bool) string {
	text := f.text(name)
	if f.has(name) {
		if err := checkName(text, MaxName); err != nil {
			f.fail("%q %w", name, err)
		}
	} else if required {
		f.fail("%q is missing; it is required", name)
	}
	return text
}

func (f *fields) id() string {
	id := f.name("id", true)
	if strings.Contains(id, separator) {
		f.fail(`"id" holds "~", which is reserved for steps and undos; use another character`)
	}
	return id
}

// repeatOf may name a step, whose id is longer than an agent may choose.
func (f *fields) repeatOf() string {
	id := f.text("repeat_of")
	if f.has("repeat_of") {
		if err := CheckID(id); err != nil {
			f.fail(`"repeat_of" %w`, err)
		}
	}
	return id
}

func (f *fields) time(name string) time.Time {
	if !f.has(name) {
		return time.Time{}
	}
	text := f.text(name)
	at, err := time.Parse(time.RFC3339Nano, strings.ToUpper(text))
	at = at.UTC()
	if err != nil || at.Year() > 9999 {
		f.fail("%q is %.80q; write an RFC 3339 time with its zone, such as 2030-01-31T09:00:00Z", name, text)
	}
	// The zero time means "not given", so the distant past must not round down to it.
	if epoch := time.Unix(0, 0).UTC(); at.Before(epoch) {
		return epoch
	}
	return at
}

func (f *fields) args() json.RawMessage {
	switch args := f.values["args"]; value := args.value.(type) {
	case nil:
	case map[string]any:
		return args.raw
	case string:
		if value == "" {
			break
		}
		inner := scanner{data: []byte(value), depth: 1}
		if _, err := inner.onlyObject(); err != nil {
			f.fail(`"args" is a string, so it must hold exactly one JSON object; within it, %w`, err)
		}
		return bytes.TrimSpace(inner.data)
	default:
		f.fail(`"args" must be an object, or a string that holds one`)
	}
	return json.RawMessage("{}")
}
