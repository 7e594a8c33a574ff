package config

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/semelhq/semel/internal/driver/expr"
)

// Each place has only the variables that exist when it is evaluated.
var (
	admissionScope = expr.NewScope(expr.Args, expr.Intent)
	requestScope   = expr.NewScope(expr.Args, expr.Key, expr.Intent)
	responseScope  = expr.NewScope(expr.Args, expr.Key, expr.Intent, expr.Response)
	lookupScope    = expr.NewScope(expr.Args, expr.Key, expr.Intent, expr.Reference)
	outcomeScope   = expr.NewScope(expr.Args, expr.Key, expr.Intent, expr.Reference, expr.Response)
	eventScope     = expr.NewScope(expr.Event)
	undoScope      = expr.NewScope(expr.Args, expr.Key, expr.Intent, expr.Reference, expr.Result)
)

// expression is nil if none is given.
func (v value) expression(scope *expr.Scope) *expr.Expr { return v.compile(scope.Compile) }

// condition is nil if none is given.
func (v value) condition(scope *expr.Scope) *expr.Expr { return v.compile(scope.Condition) }

func (v value) compile(compile func(string) (*expr.Expr, error)) *expr.Expr {
	if !v.given() {
		return nil
	}
	source := v.text("")
	compiled, err := compile(source)
	switch {
	case err == nil:
		compiled.Expanded = source != v.node.text
	case source != v.node.text: // CEL's message might quote what was brought in
		v.fail("with its ${…} expanded this is not a valid expression; text that is brought in needs quotes around it")
	default:
		v.fail("%v", err)
	}
	return compiled
}

func (v value) template(scope *expr.Scope) expr.Template {
	template, err := scope.Template(v.expand()...)
	if err != nil {
		v.fail("%v", err)
	}
	return template
}

// json reads any value. Its strings are templates, unless scope is nil.
func (v value) json(scope *expr.Scope) expr.Value {
	switch v.node.kind {
	case mapKind:
		object := expr.Object{}
		for _, member := range v.members() {
			if scope != nil && strings.Contains(member.name, "{{") {
				member.fail(`a key is never a template; build the object in one expression: "{{ {args.name: args.value} }}"`)
			}
			object = append(object, expr.Member{Name: member.name, Value: member.json(scope)})
		}
		return object
	case listKind:
		list := expr.List{}
		for _, item := range v.items() {
			list = append(list, item.json(scope))
		}
		return list
	case stringKind:
		if scope == nil {
			return expr.Constant{JSON: v.text("")}
		}
		template := v.template(scope)
		if text, constant := template.Constant(); constant {
			return expr.Constant{JSON: text, Expanded: slices.ContainsFunc(template, func(p expr.Part) bool { return p.Expanded })}
		}
		return template
	case numberKind:
		return expr.Constant{JSON: json.Number(v.node.text)}
	case oddNumberKind:
		v.fail("%s could be text or a number; put quotes around it, or write the number as JSON does", v.written())
	case boolKind:
		return expr.Constant{JSON: v.boolean(false)}
	case nullKind:
	}
	return expr.Constant{}
}
