package deadimport

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/config"
	"github.com/semelhq/semel/internal/core/wire"
	"github.com/semelhq/semel/internal/driver/expr"
)

// A Mapping turns messages into intents. The zero value takes each message for
// an intent already, and finds its agent in its subject.
type Mapping struct {
	Agent  string
	fields []field
}

type field struct {
	name string
	expr *expr.Expr
}

// ParseMapping reads a map file's text. The error lists every problem, with its line.
func ParseMapping(name string, text []byte) (*Mapping, error) {
	settings, err := config.ParseSettings(name, text)
	switch {
	case err != nil:
		return nil, err
	case len(settings) == 0:
		return nil, fmt.Errorf("%s must have the keys agent, id, tool and args", name)
	}
	m, given, scope := &Mapping{}, map[string]bool{}, expr.NewScope("message")
	var problems []error
	for _, s := range settings {
		key := s.Key
		switch {
		case !slices.Contains([]string{"agent", "id", "tool", "args", "run", "reason"}, key):
			err = errors.New("is not a key; the keys are agent, id, tool, args, run and reason")
		case s.Nested:
			err = errors.New("must be text; put single quotes around the whole expression")
		case key == "agent":
			m.Agent, err = s.Text, intent.CheckAgent(s.Text)
		default:
			var compiled *expr.Expr
			compiled, err = scope.Compile(s.Text)
			if err != nil && !strings.Contains(s.Text, "message") {
				err = fmt.Errorf(`%w; constant text needs quotes within quotes, as in '"refund"'`, err)
			}
			m.fields = append(m.fields, field{key, compiled})
		}
		given[key] = true
		if err != nil {
			problems = append(problems, fmt.Errorf("%s:%d: %s: %w", name, s.Line, key, err))
		}
	}
	for _, key := range []string{"agent", "id", "tool", "args"} {
		if !given[key] {
			problems = append(problems, fmt.Errorf("%s: %s is missing; it is required", name, key))
		}
	}
	return m, errors.Join(problems...)
}

// Apply returns the intent that a message stands for.
func (m *Mapping) Apply(message *Message) (mapped wire.ImportMessage, err error) {
	if message.Err != nil {
		return mapped, message.Err
	}
	raw := message.Data
	if m.fields != nil {
		raw, err = m.evaluate(message)
		if err != nil {
			return mapped, err
		}
	}
	submission, err := intent.Parse(raw)
	switch {
	case err != nil:
		return mapped, fmt.Errorf("it gives no intent: %w", err)
	case submission.Plan != nil:
		return mapped, errors.New("it is a plan, and only intents can be imported")
	}
	agent := cmp.Or(m.Agent, agentOf(message.Subject))
	if agent == "" {
		return mapped, fmt.Errorf("its subject, %.100q, names no agent; give one with --agent", message.Subject)
	}
	return wire.ImportMessage{Agent: agent, Intent: string(raw)}, nil
}

func agentOf(subject string) string {
	tokens := strings.Split(subject, ".")
	if len(tokens) == 3 && (tokens[1] == "dead" || tokens[1] == "intents") && tokens[2] != intent.NoAgent {
		return tokens[2]
	}
	return ""
}

func (m *Mapping) evaluate(message *Message) ([]byte, error) {
	headers := map[string]any{}
	for name := range message.Header {
		headers[name], headers[strings.ToLower(name)] = message.Header.Get(name), message.Header.Get(name)
	}
	variable := map[string]any{
		"stream": message.Stream, "subject": message.Subject, "headers": headers,
		"sequence": json.Number(strconv.FormatUint(message.Sequence, 10)),
	}
	// What cannot be read is left out, not repaired, so that a mapping that needs it fails.
	text, unreadable := []byte(nil), errors.New("it is not UTF-8")
	if utf8.Valid(message.Data) {
		text = bytes.TrimPrefix(message.Data, []byte("\ufeff"))
		variable["text"] = string(text)
		var body any
		body, unreadable = intent.Decode(text)
		if unreadable == nil {
			variable["body"] = body
		}
	}
	vars := &expr.Vars{More: map[string]any{"message": variable}}
	var fields expr.Fields
	for _, f := range m.fields {
		switch value, present, err := f.expr.Eval(vars); {
		case err != nil && unreadable != nil:
			return nil, fmt.Errorf("%s: %w (its body is not JSON: %w)", f.name, err, unreadable)
		case err != nil:
			return nil, fmt.Errorf("%s: %w", f.name, err)
		case present:
			fields = append(fields, expr.Field{Name: f.name, Value: value})
		}
	}
	return expr.AppendJSON(nil, fields), nil
}
