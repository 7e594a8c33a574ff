package expr

import "slices"

// A Value is JSON whose strings may be templates. It is a [Template], a
// [Constant], a [List] or an [Object].
type Value interface {
	// Eval gives what [AppendJSON] takes. An absent optional is left out of its list or object.
	Eval(*Vars) (value any, present bool, err error)
	// Uses reports whether any hole reads a variable.
	Uses(variable string) bool
}

// A Constant has no hole.
type Constant struct {
	JSON any
	// Expanded says that ${…} brought in some of it, which may be a secret.
	Expanded bool
}

// Eval gives the constant.
func (c Constant) Eval(*Vars) (any, bool, error) { return c.JSON, true, nil }

// Uses is false.
func (Constant) Uses(string) bool { return false }

// A List is a JSON array.
type List []Value

// Eval gives a []any.
func (l List) Eval(vars *Vars) (any, bool, error) {
	out := make([]any, 0, len(l))
	for _, item := range l {
		value, present, err := item.Eval(vars)
		if err != nil {
			return nil, false, err
		}
		if present {
			out = append(out, value)
		}
	}
	return out, true, nil
}

// Uses reports whether any item reads a variable.
func (l List) Uses(variable string) bool {
	return slices.ContainsFunc(l, func(item Value) bool { return item.Uses(variable) })
}

// An Object is a JSON object that keeps the order of its members.
type Object []Member

// A Member is a name and its value.
type Member struct {
	Name  string
	Value Value
}

// Eval gives [Fields].
func (o Object) Eval(vars *Vars) (any, bool, error) {
	out := make(Fields, 0, len(o))
	for _, member := range o {
		value, present, err := member.Value.Eval(vars)
		if err != nil {
			return nil, false, err
		}
		if present {
			out = append(out, Field{member.Name, value})
		}
	}
	return out, true, nil
}

// Uses reports whether any member reads a variable.
func (o Object) Uses(variable string) bool {
	return slices.ContainsFunc(o, func(m Member) bool { return m.Value.Uses(variable) })
}
