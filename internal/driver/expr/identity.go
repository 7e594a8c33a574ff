package expr

import (
	"encoding/json"
	"fmt"
)

// IsArgs reports whether the expression is `args` and nothing more.
func (e *Expr) IsArgs() bool { return e.source == Args }

// IsArgs reports whether a value is `{{ args }}` and nothing more.
func IsArgs(value Value) bool {
	t, _ := value.(Template)
	return len(t) == 1 && t[0].Hole != nil && t[0].Hole.IsArgs()
}

// Public gives a value that is like this one, but leaves out what ${…} brought in,
// which may be a secret. Two calls fill it alike only if they fill the original alike.
func Public(value Value) Value {
	switch v := value.(type) {
	case Constant:
		if v.Expanded {
			return Constant{JSON: ""}
		}
	case Template:
		return publicTemplate(v)
	case List:
		list := make(List, len(v))
		for i, item := range v {
			list[i] = Public(item)
		}
		return list
	case Object:
		object := make(Object, len(v))
		for i, member := range v {
			object[i] = Member{Name: member.Name, Value: Public(member.Value)}
		}
		return object
	}
	return value
}

// publicTemplate keeps the pieces apart, or "ab" before a secret and "c" after it would pass for "a" and "bc".
func publicTemplate(template Template) Value {
	var pieces List
	start := 0
	for i, part := range template {
		if part.Expanded {
			pieces = append(pieces, AsText(template[start:i]))
			start = i + 1
		}
	}
	if pieces == nil {
		return template
	}
	return append(pieces, AsText(template[start:]))
}

// AsText gives a template as a value that is always a string, as it is in a URL or
// a header. It is null where the template is absent, so that it keeps its place in a list.
func AsText(template Template) Value { return textValue{template} }

type textValue struct{ Template }

func (t textValue) Eval(vars *Vars) (any, bool, error) {
	text, present, err := t.Text(vars)
	if err != nil || !present {
		return nil, err == nil, err
	}
	return text, true, nil
}

// Identity spells what [AppendJSON] takes so that equal values, and only those, give equal
// bytes. The order of an object's members and the spelling of a number do not matter.
// Its hash is stored, so what it writes must not change.
func Identity(values ...any) []byte { return AppendJSON(make([]byte, 0, 256), byValue(values)) }

func byValue(value any) any {
	switch v := value.(type) {
	case json.Number:
		d := parseDecimal(string(v))
		return json.Number(fmt.Sprintf("%d*.%se%d", d.sign, d.digits, d.point))
	case []any:
		list := make([]any, len(v))
		for i, item := range v {
			list[i] = byValue(item)
		}
		return list
	case map[string]any:
		object := make(map[string]any, len(v))
		for name, member := range v {
			object[name] = byValue(member)
		}
		return object
	case Fields:
		object := make(map[string]any, len(v))
		for _, field := range v {
			object[field.Name] = byValue(field.Value)
		}
		return object
	}
	return value
}
