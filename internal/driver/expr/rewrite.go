package expr

import (
	"slices"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
)

// CEL has no type for a number with all its digits, and its own operators would
// take ours for unequal to any int. So an expression is rewritten to convert a
// number only where a function looks at it. These names cannot be typed in CEL.
const (
	plainFunction    = "@plain"   // a number becomes the CEL number of its value
	deepFunction     = "@deep"    // so does every number inside a list or map
	spelledFunction  = "@spelled" // a number becomes its text
	nearestFunction  = "@nearest" // a number becomes the nearest double
	referenceOrEmpty = "@reference"
)

// orderings replace CEL's, which cannot compare an int with a number of ours.
var orderings = map[string]string{
	operators.Less: "@less", operators.LessEquals: "@at_most", operators.Greater: "@greater", operators.GreaterEquals: "@at_least",
}

// carriers hand their operands on without looking at a number.
var carriers = []string{
	operators.Conditional, operators.LogicalAnd, operators.LogicalOr, operators.LogicalNot, operators.NotStrictlyFalse, operators.OptSelect,
	"size", "dyn", "of", "or", "orValue", "value", "hasValue", "first", "last", "reverse", "flatten", "unwrap", "unwrapOpt",
}

// namespaces look like the target of a call, but are part of the function's name.
var namespaces = []string{"optional", "math", "base64", "json", "yaml", "lists", "sets", "strings", "cel"}

func rewrite(parsed *cel.Ast, use purpose) {
	tree := parsed.NativeRep()
	r := rewriter{ExprFactory: ast.NewExprFactory(), lastID: ast.MaxID(tree), purpose: use, tolerant: map[int64]bool{}}
	if use == forRule {
		r.markTolerant(tree.Expr())
	}
	ast.PostOrderVisit(tree.Expr(), ast.NewExprVisitor(r.visit))
}

type rewriter struct {
	ast.ExprFactory
	lastID  int64
	purpose purpose
	// tolerant has the ids of the comparisons in which values of different types may be unequal.
	tolerant map[int64]bool
}

func (r *rewriter) nextID() int64 {
	r.lastID++
	return r.lastID
}

func (r *rewriter) visit(e ast.Expr) {
	if e.Kind() == ast.CallKind {
		r.allowEmptyReference(e.AsCall())
	}
	if r.purpose != forValue {
		if strict := r.strictForm(e); strict != nil {
			e.SetKindCase(strict)
			return
		}
	}
	if e.Kind() == ast.CallKind {
		r.call(e)
	}
}

func (r *rewriter) call(e ast.Expr) {
	call := e.AsCall()
	name, args := call.FunctionName(), slices.Clone(call.Args())
	convert, convertTarget, from := deepFunction, true, 0
	switch {
	case slices.Contains(carriers, name):
		return
	case orderings[name] != "":
		e.SetKindCase(r.NewCall(e.ID(), orderings[name], args...))
		return
	case name == operators.Index, name == operators.OptIndex:
		convert, from = plainFunction, 1
	case name == operators.In && isConstantString(args[0]):
		from = len(args)
	case name == operators.Add && args[1].Kind() == ast.ListKind:
		return // a macro gathers its results so, in a list that must stay as it is
	case name == operators.Add:
		convert = plainFunction
	case name == "slice", name == "@sortByAssociatedKeys":
		convertTarget = false
	case name == "string":
		convert = spelledFunction
	case name == "double":
		convert = nearestFunction
	}
	for i := from; i < len(args); i++ {
		args[i] = r.wrap(convert, args[i])
	}
	if !call.IsMemberFunction() {
		e.SetKindCase(r.NewCall(e.ID(), name, args...))
		return
	}
	target := call.Target()
	if convertTarget && !slices.Contains(namespaces, target.AsIdent()) {
		target = r.wrap(convert, target)
	}
	e.SetKindCase(r.NewMemberCall(e.ID(), name, target, args...))
}

// isConstantString spares a search for a string the copying of what it searches.
func isConstantString(needle ast.Expr) bool {
	_, ok := needle.AsLiteral().(types.String)
	return ok
}

func (r *rewriter) wrap(function string, e ast.Expr) ast.Expr {
	if e.Kind() == ast.LiteralKind {
		return e
	}
	return r.NewCall(r.nextID(), function, e)
}

// allowEmptyReference lets `reference == ""` and `size(reference)` ask whether there is one.
func (r *rewriter) allowEmptyReference(call ast.CallExpr) {
	operands := call.Args()
	if call.IsMemberFunction() {
		operands = []ast.Expr{call.Target()}
	}
	name := call.FunctionName()
	isEmpty := func(e ast.Expr) bool { return e.AsLiteral() == types.String("") }
	if name != "size" && (name != operators.Equals && name != operators.NotEquals || !slices.ContainsFunc(operands, isEmpty)) {
		return
	}
	for _, operand := range operands {
		if operand.AsIdent() == Reference {
			operand.SetKindCase(r.NewIdent(operand.ID(), referenceOrEmpty))
		}
	}
}

// constantIndex takes apart x["field"], x[?"field"] and x.?field.
func constantIndex(call ast.CallExpr) (operand ast.Expr, field string, ok bool) {
	if name := call.FunctionName(); name != operators.Index && name != operators.OptIndex && name != operators.OptSelect {
		return nil, "", false
	}
	text, ok := call.Args()[1].AsLiteral().(types.String)
	return call.Args()[0], string(text), ok
}
