package expr

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/internal/text/plainjson"
)

// A Part is a piece of a template: constant text, or a hole that an expression fills.
type Part struct {
	Text string
	// Expanded says that ${…} brought Text in. It is never searched for {{, and may be a secret.
	Expanded bool
	Hole     *Expr
}

// A Template is a string with {{ … }} in it.
type Template []Part

// Template finds and compiles the holes in parts of constant text.
func (s *Scope) Template(text ...Part) (Template, error) {
	var template Template
	for i, part := range text {
		if part.Expanded {
			template = append(template, part)
			continue
		}
		for rest := part.Text; rest != ""; {
			before, after, found := strings.Cut(rest, "{{")
			if before != "" {
				template = append(template, Part{Text: before})
			}
			if !found {
				break
			}
			end := closing(after)
			switch {
			case end < 0 && i+1 < len(text):
				return nil, errors.New("${…} cannot stand inside {{ }}, where its value would be read as an expression; move it outside")
			case end < 0:
				return nil, errors.New(`a {{ has no }} to close it; for the characters themselves write {{ "{{" }}`)
			}
			hole, err := s.Compile(after[:end])
			if err != nil {
				return nil, fmt.Errorf("in {{%s}}: %w", after[:end], err)
			}
			template = append(template, Part{Hole: hole})
			rest = after[end+len("}}"):]
		}
	}
	return template, nil
}

// closing finds the }} that is in none of the expression's own strings and maps.
func closing(source string) int {
	var quote byte
	depth := 0
	for i := 0; i < len(source); i++ {
		switch c := source[i]; {
		case quote != 0 && c == '\\':
			i++
		case quote != 0:
			if c == quote {
				quote = 0
			}
		case c == '"', c == '\'':
			quote = c
		case c == '{':
			depth++
		case c == '}' && depth > 0:
			depth--
		case strings.HasPrefix(source[i:], "}}"):
			return i
		}
	}
	return -1
}

// Uses reports whether any hole reads a variable.
func (t Template) Uses(variable string) bool {
	return slices.ContainsFunc(t, func(p Part) bool { return p.Hole != nil && p.Hole.Uses(variable) })
}

// Constant returns the text of a template that has no hole.
func (t Template) Constant() (text string, ok bool) {
	for _, part := range t {
		if part.Hole != nil {
			return "", false
		}
		text += part.Text
	}
	return text, true
}

// Text fills the holes. It is not present if the template is one hole, and that gave an absent optional.
func (t Template) Text(vars *Vars) (text string, present bool, err error) {
	return t.Escaped(vars, func(value string) string { return value })
}

// Escaped is [Template.Text], with the value of each hole passed through escape.
func (t Template) Escaped(vars *Vars, escape func(string) string) (text string, present bool, err error) {
	for _, part := range t {
		piece := part.Text
		if part.Hole != nil {
			piece, present, err = part.Hole.Text(vars)
			if err != nil {
				return "", false, err
			}
			if !present && len(t) == 1 {
				return "", false, nil
			}
			if !present {
				return "", false, part.Hole.Unplaceable(classifier.ErrMissingField)
			}
			piece = escape(piece)
		}
		text += piece
	}
	return text, true, nil
}

// Eval is [Template.Text], except that a template that is one hole keeps the type of its value.
func (t Template) Eval(vars *Vars) (value any, present bool, err error) {
	if len(t) != 1 || t[0].Hole == nil {
		return t.Text(vars)
	}
	value, present, err = t[0].Hole.Eval(vars)
	if err != nil {
		return nil, false, t[0].Hole.Unplaceable(err)
	}
	return value, present, nil
}

// Text evaluates a hole to a string, a number or a boolean, and spells it. Where a null
// argument keeps it from that, the argument counts as left out, which is what a model in strict mode means by it.
func (e *Expr) Text(vars *Vars) (text string, present bool, err error) {
	// The arguments are tried as they are first, because stored digests cover the text that they give.
	text, present, err = e.spell(vars)
	if err == nil || !e.Uses(Args) || vars.Call.Args == nil {
		return text, present, err
	}
	again := *vars
	again.argsWithoutNulls = plainjson.WithoutNulls(vars.Call.Args.Value())
	if text, present, errAgain := e.spell(&again); errAgain == nil {
		return text, present, nil
	}
	return "", false, err
}

func (e *Expr) spell(vars *Vars) (text string, present bool, err error) {
	value, present, err := e.Eval(vars)
	if err != nil {
		return "", false, e.Unplaceable(err)
	}
	text, ok := Scalar(value)
	if present && !ok {
		return "", false, e.Unplaceable(errors.New("it must be a string, a number or a boolean"))
	}
	return text, present, nil
}

// Unplaceable names the hole whose value could not be used. The cause may quote an argument, so it is cut.
func (e *Expr) Unplaceable(cause error) error {
	const maxCause = 300
	if len(cause.Error()) > maxCause {
		cause = fmt.Errorf("%.*s…", maxCause, cause.Error())
	}
	return fmt.Errorf("{{ %s }} cannot be placed: %w", e.source, cause)
}

// Scalar spells a string, a number or a boolean.
func Scalar(value any) (text string, ok bool) {
	switch v := value.(type) {
	case string:
		return v, true
	case json.Number:
		return string(v), true
	case bool:
		return strconv.FormatBool(v), true
	}
	return "", false
}
