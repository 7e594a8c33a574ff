package expr

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/ext"
	"cel.dev/cel-go/interpreter"

	"github.com/semelhq/semel/internal/text/suggest"
)

// The variables that [Vars] provides.
const (
	Args      = "args"
	Key       = "key"
	Intent    = "intent"
	Reference = "reference"
	Response  = "response"
	Result    = "result"
	// Event is what a provider sent to a webhook. It is read from [Vars.Response].
	Event = "event"
)

const maxSource = 10_000

var (
	object           = cel.MapType(cel.StringType, cel.DynType)
	constantPatterns = interpreter.MatchesRegexOptimization

	variableTypes = map[string]*cel.Type{
		Args: object, Key: cel.StringType, Intent: object, Reference: cel.StringType, Response: object, Event: object,
	}
	// Each field is declared as a variable too, so that it has a type and is read only when named.
	fields = map[string][]string{Intent: {"id", "agent", "run"}, Response: {"status", "headers", "body", "text"}, Event: {"headers", "body"}}
	// A field that is not here is a string.
	fieldTypes = map[string]*cel.Type{"status": cel.IntType, "headers": cel.MapType(cel.StringType, cel.StringType), "body": cel.DynType}
)

var baseEnv = sync.OnceValues(func() (*cel.Env, error) {
	return cel.NewEnv(append([]cel.EnvOption{
		cel.CustomTypeAdapter(adapter{}),
		cel.OptionalTypes(),
		cel.CrossTypeNumericComparisons(true),
		cel.ParserExpressionSizeLimit(maxSource),
		cel.ASTValidators(cel.ValidateRegexLiterals(), cel.ValidateDurationLiterals(), cel.ValidateTimestampLiterals()),
		ext.Strings(), ext.Lists(), ext.Math(), ext.Encoders(), ext.Sets(), ext.Bindings(),
	}, slices.Concat(exactFunctions(), strictDeclarations())...)...)
})

// A Scope is a place where expressions stand, and the variables that exist there.
type Scope struct {
	variables []string
	env       func() (*cel.Env, error)
}

// NewScope returns a scope with these variables. A name that is not one of this
// package's constants may hold any JSON value, and is read from [Vars.More].
func NewScope(variables ...string) *Scope {
	return &Scope{variables: variables, env: sync.OnceValues(func() (*cel.Env, error) {
		base, err := baseEnv()
		if err != nil {
			return nil, err
		}
		var declared []cel.EnvOption
		for _, name := range variables {
			declared = append(declared, cel.Variable(name, cmp.Or(variableTypes[name], cel.DynType)))
			for _, field := range fields[name] {
				declared = append(declared, cel.Variable(name+"."+field, cmp.Or(fieldTypes[field], cel.StringType)))
			}
			if name == Reference {
				declared = append(declared, cel.Variable(referenceOrEmpty, cel.StringType))
			}
		}
		return base.Extend(declared...)
	})}
}

// explain gives CEL's first complaint without its quotation of the source, which may hold a secret.
func (s *Scope) explain(issues *cel.Issues) error {
	first := issues.Errors()[0]
	if rest, ok := strings.CutPrefix(first.Message, "undeclared reference to '"); ok {
		name, _, _ := strings.Cut(rest, "'")
		return fmt.Errorf("no variable or function %q exists here; %s", name, suggest.Hint(name, s.variables))
	}
	if column := first.Location.Column(); column >= 0 {
		return fmt.Errorf("at character %d of the expression: %s", column+1, first.Message)
	}
	return errors.New(first.Message)
}

type facts struct {
	uses  []string
	loops bool
}

// inspect also refuses a misspelled field of a variable whose fields are fixed,
// which would otherwise be missing for ever and make its rule never match.
func inspect(checked *cel.Ast) (found facts, err error) {
	checkField := func(operand ast.Expr, field string) {
		if known := fields[operand.AsIdent()]; known != nil && !slices.Contains(known, field) {
			err = fmt.Errorf("%s has no field %q; %s", operand.AsIdent(), field, suggest.Hint(field, known))
		}
		if lower := strings.ToLower(field); strings.HasSuffix(operand.AsIdent(), ".headers") && lower != field {
			err = errors.Join(err, fmt.Errorf("the names in %s are in lower case; write %q", operand.AsIdent(), lower))
		}
	}
	ast.PostOrderVisit(checked.NativeRep().Expr(), ast.NewExprVisitor(func(e ast.Expr) {
		switch e.Kind() {
		case ast.IdentKind:
			name, _, _ := strings.Cut(e.AsIdent(), ".")
			found.uses = append(found.uses, name)
		case ast.ComprehensionKind:
			found.loops = true
		case ast.SelectKind:
			checkField(e.AsSelect().Operand(), e.AsSelect().FieldName())
		case ast.CallKind:
			if operand, field, ok := constantIndex(e.AsCall()); ok {
				checkField(operand, field)
			}
		default:
		}
	}))
	return found, err
}
