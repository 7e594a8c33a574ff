// Package expr owns the expressions of a configuration: CEL over JSON values
// whose numbers keep every digit, and the {{ … }} templates that hold it.
package expr

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"github.com/semelhq/semel/classifier"
)

// An Expr is a compiled expression. It is safe for concurrent use.
type Expr struct {
	// Expanded says that ${…} brought in some of its source, which may be a secret.
	Expanded bool

	source  string
	program cel.Program
	facts
	// operands is how many its meter must keep.
	operands int
}

// Compile compiles an expression that may give any value.
func (s *Scope) Compile(source string) (*Expr, error) { return s.compile(source, forValue) }

// Condition compiles an expression that must give true or false. Where its answer hangs
// on values of different types, it fails with [classifier.ErrCannotJudge].
func (s *Scope) Condition(source string) (*Expr, error) { return s.compile(source, forCondition) }

// Control compiles an expression that may give any value, and meets a mismatch of types as a [Scope.Condition] does.
func (s *Scope) Control(source string) (*Expr, error) { return s.compile(source, forControl) }

// Rule compiles the condition of a classify rule. It differs from [Scope.Condition] in that
// a value which is plainly not the one that it asks for does not match, whatever its type.
func (s *Scope) Rule(source string) (*Expr, error) { return s.compile(source, forRule) }

func (s *Scope) compile(source string, use purpose) (*Expr, error) {
	env, err := s.env()
	if err != nil {
		return nil, err
	}
	source = strings.TrimSpace(source)
	switch {
	case source == "":
		return nil, errors.New("the expression is empty")
	case strings.HasPrefix(source, "{{"):
		return nil, errors.New("this is an expression already; write it without {{ }}")
	}
	// It is checked as written first, so that errors speak of what the author wrote.
	written, issues := env.Compile(source)
	if issues.Err() != nil {
		return nil, s.explain(issues)
	}
	if kind := written.OutputType().Kind(); use != forValue && use != forControl && kind != types.BoolKind && kind != types.DynKind {
		return nil, fmt.Errorf("the expression must give true or false, but gives %s", written.OutputType())
	}
	facts, err := inspect(written)
	if err != nil {
		return nil, err
	}

	exact, _ := env.Parse(source) // it has just been parsed
	rewrite(exact, use)
	tolls := addTolls(exact, facts.loops)
	exact, issues = env.Check(exact)
	if issues.Err() != nil {
		return nil, s.explain(issues)
	}
	program, err := env.Program(exact, cel.OptimizeRegex(constantPatterns), cel.CustomDecoratorV2(tolls.decorate))
	if err != nil {
		return nil, err
	}
	return &Expr{source: source, program: program, facts: facts, operands: tolls.operands}, nil
}

// Uses reports whether the expression reads a variable.
func (e *Expr) Uses(variable string) bool { return slices.Contains(e.uses, variable) }

// IsConstant reports whether the expression reads no variable.
func (e *Expr) IsConstant() bool { return len(e.uses) == 0 }

// Bool evaluates a condition. The error wraps [classifier.ErrMissingField] if a field was not there.
func (e *Expr) Bool(vars *Vars) (bool, error) {
	value, err := e.eval(vars)
	if err != nil {
		return false, err
	}
	answer, ok := value.(types.Bool)
	if !ok {
		return false, fmt.Errorf("it gave %s, not true or false", value.Type().TypeName())
	}
	return bool(answer), nil
}

// Eval gives a JSON value, in the form that [AppendJSON] takes. It is not
// present if the expression gave an absent optional.
func (e *Expr) Eval(vars *Vars) (value any, present bool, err error) {
	result, err := e.eval(vars)
	if err != nil {
		return nil, false, err
	}
	return toJSON(result)
}

func (e *Expr) eval(vars *Vars) (ref.Val, error) {
	vars.unreadable = nil
	vars.meter = meter{left: vars.budget(), operands: make([]ref.Val, e.operands)}
	value, _, err := e.program.Eval((*activation)(vars))
	// A loop can put one long value into a list many times at little cost, and each would be written out.
	if err == nil && e.loops && vars.meter.sizeInSteps(value) > vars.meter.left {
		err = errTooCostly
	}
	if err == nil {
		return value, nil
	}
	// Of two errors CEL keeps the first, and a missing field must not hide an unreadable body or a mismatch.
	if vars.unreadable != nil {
		return nil, vars.unreadable
	}
	// CEL gives these no type of their own.
	if name, ok := strings.CutPrefix(err.Error(), "no such key: "); ok {
		return nil, fmt.Errorf("%w: %s", classifier.ErrMissingField, name)
	}
	if index, ok := strings.CutPrefix(err.Error(), "index out of bounds: "); ok {
		return nil, fmt.Errorf("%w: item %s", classifier.ErrMissingField, index)
	}
	return nil, errors.New(err.Error())
}
