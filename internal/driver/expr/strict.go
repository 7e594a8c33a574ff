package expr

import (
	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
)

// A purpose says what an expression does with values whose types do not match.
type purpose int

const (
	// A value keeps CEL's own answers, because stored digests and keys were made with them.
	forValue purpose = iota
	// A condition fails.
	forCondition
	// So does a value on which a control rests.
	forControl
	// A rule fails too, unless the mismatch can only keep it from matching and the values
	// are plainly different. A provider's "error" is often false, a text or an object by turns.
	forRule
)

// A condition is rewritten to call these in place of CEL's own. Each takes a [comparerValue] last.
const (
	equalFunction     = "@equal"
	notEqualFunction  = "@not_equal"
	inFunction        = "@member"
	inWrittenFunction = "@written_member"
	findFunction      = "@find"

	strictComparer   = "@strict"
	tolerantComparer = "@tolerant"
)

var strictFunctions = map[string]func(c comparer, a, b ref.Val) ref.Val{
	equalFunction: comparer.equal, notEqualFunction: comparer.notEqual,
	inFunction: comparer.in, inWrittenFunction: comparer.inWritten, findFunction: comparer.find,
	"@all": comparer.containsAll, "@any": comparer.containsAny, "@only": comparer.containsOnly, "@exactly": comparer.containsExactly,
}

// setFunctions has the strict function for each of CEL's, which are methods of a list or stand under "sets.".
var setFunctions = map[string]string{
	"hasAll": "@all", "hasAny": "@any", "hasOnly": "@only", "hasExactly": "@exactly",
	"sets.contains": "@all", "sets.intersects": "@any", "sets.equivalent": "@exactly",
}

// A comparerValue carries a comparer through CEL, whose functions cannot reach the variables.
type comparerValue struct {
	types.Null
	comparer comparer
}

func strictDeclarations() []cel.EnvOption {
	options := []cel.EnvOption{cel.Variable(strictComparer, cel.DynType), cel.Variable(tolerantComparer, cel.DynType)}
	for name, function := range strictFunctions {
		result := cel.BoolType
		if name == findFunction {
			result = cel.OptionalType(cel.DynType)
		}
		options = append(options, cel.Function(name, cel.Overload(name+"_any", []*cel.Type{cel.DynType, cel.DynType, cel.DynType}, result,
			cel.FunctionBinding(func(args ...ref.Val) ref.Val { return function(args[2].(comparerValue).comparer, args[0], args[1]) }))))
	}
	return options
}

// markTolerant marks the parts of a rule whose being false can only keep it from matching.
func (r *rewriter) markTolerant(e ast.Expr) {
	r.tolerant[e.ID()] = true
	if e.Kind() == ast.ComprehensionKind {
		r.markTolerant(e.AsComprehension().LoopStep())
		r.markTolerant(e.AsComprehension().Result())
	}
	if name := e.AsCall().FunctionName(); name == operators.LogicalAnd || name == operators.LogicalOr {
		for _, operand := range e.AsCall().Args() {
			r.markTolerant(operand)
		}
	}
}

// strictForm is what stands for e in a condition, or nil if e meets no mismatch in silence.
func (r *rewriter) strictForm(e ast.Expr) ast.Expr {
	if e.Kind() == ast.SelectKind {
		return r.strictSelect(e.AsSelect())
	}
	call := e.AsCall()
	name, args := call.FunctionName(), call.Args()
	if call.IsMemberFunction() && call.Target().AsIdent() == "sets" {
		name = "sets." + name
	} else if call.IsMemberFunction() {
		args = append([]ast.Expr{call.Target()}, args...)
	}
	tolerant := r.tolerant[e.ID()]
	switch {
	case name == operators.Equals:
		return r.strictCall(equalFunction, args[0], args[1], tolerant)
	case name == operators.NotEquals:
		return r.strictCall(notEqualFunction, args[0], args[1], false)
	case name == operators.In && args[1].Kind() == ast.ListKind:
		return r.strictCall(inWrittenFunction, args[0], args[1], tolerant)
	case name == operators.In:
		return r.strictCall(inFunction, args[0], args[1], tolerant)
	case setFunctions[name] != "":
		return r.strictCall(setFunctions[name], args[0], args[1], tolerant)
	case r.purpose == forRule: // to a rule, a field of what is no object is a missing field
		return nil
	case name == operators.OptSelect, name == operators.OptIndex, name == operators.Index && isOptional(args[0]):
		return r.strictCall(findFunction, args[0], args[1], false)
	}
	return nil
}

func (r *rewriter) strictSelect(field ast.SelectExpr) ast.Expr {
	if r.purpose == forRule || !field.IsTestOnly() && !isOptional(field.Operand()) {
		return nil
	}
	found := r.strictCall(findFunction, field.Operand(), r.NewLiteral(r.nextID(), types.String(field.FieldName())), false)
	if field.IsTestOnly() {
		return r.NewMemberCall(r.nextID(), "hasValue", found)
	}
	return found
}

// isOptional is true of a call that gives an optional, after which a plain .field or [index] is optional too.
func isOptional(e ast.Expr) bool {
	name := e.AsCall().FunctionName()
	return name == findFunction || name == "or" || name == "first" || name == "last"
}

func (r *rewriter) strictCall(function string, a, b ast.Expr, tolerant bool) ast.Expr {
	comparer := strictComparer
	if tolerant {
		comparer = tolerantComparer
	}
	return r.NewCall(r.nextID(), function, a, b, r.NewIdent(r.nextID(), comparer))
}
