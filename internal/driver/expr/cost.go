package expr

import (
	"errors"
	"regexp/syntax"
	"slices"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/interpreter"
)

// CEL's own limit charges for a call after it has returned, and one call can take hours. So an expression
// is rewritten to pay beforehand: for each turn of a loop, and for each call by the size of its operands.

const (
	// maxCost bounds an evaluation, in steps. It allows a search of tens of thousands of records. Each
	// byte of the arguments, the response and the result adds a step, so that a long one can be read through.
	maxCost = 1_000_000
	// These are how much of some kinds of work makes one step.
	bytesPerStep       = 16
	comparisonsPerStep = 4
	matchesPerStep     = 32

	meteredFunction = "@metered"
	meterVariable   = "@meter"
)

var errTooCostly = errors.New("it would cost more steps than an expression may take; give it fewer or shorter values")

// A meter is what is left to one evaluation.
type meter struct {
	left int64
	// operands keeps each metered call's operands until the last is known. CEL has no recursion, so each call has one place.
	operands []ref.Val
}

func (m *meter) charge(steps int64) {
	m.left -= steps
	if m.left < 0 {
		panic(interpreter.EvalCancelledError{Cause: interpreter.CostLimitExceeded, Message: errTooCostly.Error()})
	}
}

// sizeInSteps counts the values within one, and the bytes of its texts. It stops once that is more than is left.
func (m *meter) sizeInSteps(value ref.Val) (steps int64) {
	var add func(ref.Val)
	add = func(value ref.Val) {
		steps += 1 + textSteps(value)
		switch v := value.(type) {
		case *types.Optional:
			if v.HasValue() {
				add(v.GetValue())
			}
		case traits.Iterable:
			object, isObject := v.(traits.Mapper)
			for each := v.Iterator(); steps <= m.left && each.HasNext() == types.True; {
				item := each.Next()
				add(item)
				if isObject {
					add(object.Get(item))
				}
			}
		}
	}
	add(value)
	return steps
}

func textLength(value ref.Val) int64 {
	switch v := value.(type) {
	case types.String:
		return int64(len(v))
	case types.Bytes:
		return int64(len(v))
	case number:
		return int64(len(v))
	}
	return 0
}

func textSteps(value ref.Val) int64 { return textLength(value) / bytesPerStep }

func listLength(value ref.Val) int64 {
	if list, ok := value.(traits.Lister); ok {
		return int64(size(list))
	}
	return 0
}

// A price gives the steps of a call from its first operands. The target of a method is the first of all.
type price struct {
	operands int
	steps    func(m *meter, operands []ref.Val) int64
}

var (
	ofText   = price{1, func(_ *meter, v []ref.Val) int64 { return textSteps(v[0]) }}
	ofLength = price{1, func(_ *meter, v []ref.Val) int64 { return textSteps(v[0]) + listLength(v[0]) }}
	ofWhole  = price{1, func(m *meter, v []ref.Val) int64 { return m.sizeInSteps(v[0]) }}
	ofTexts  = price{2, func(_ *meter, v []ref.Val) int64 { return textSteps(v[0]) + textSteps(v[1]) }}

	ofEquality = price{2, func(m *meter, v []ref.Val) int64 {
		_, aNests := v[0].(traits.Iterable)
		_, bNests := v[1].(traits.Iterable)
		if aNests != bNests || v[0] == types.NullValue || v[1] == types.NullValue {
			return 0
		}
		return m.sizeInSteps(v[0]) + m.sizeInSteps(v[1])
	}}
	ofMembership = price{2, func(m *meter, v []ref.Val) int64 {
		_, isText := v[0].(types.String)
		if object, isObject := v[1].(traits.Mapper); isObject && !isText {
			return int64(size(object))
		}
		return m.sizeInSteps(v[0]) * (1 + listLength(v[1])) / comparisonsPerStep
	}}
	ofSets = price{2, func(m *meter, v []ref.Val) int64 {
		return max(m.sizeInSteps(v[0])*listLength(v[1]), m.sizeInSteps(v[1])*listLength(v[0])) / comparisonsPerStep
	}}
	ofSearch = price{2, func(_ *meter, v []ref.Val) int64 { return textSteps(v[0]) * (1 + textSteps(v[1])) }}
	// Whatever a pattern that is not written out repeats, it may repeat a thousand times.
	ofUnknownPattern = price{2, func(_ *meter, v []ref.Val) int64 {
		width := textLength(v[1])
		if pattern, _ := v[1].(types.String); strings.Contains(string(pattern), "{") {
			width *= 1000
		}
		return width + width*textLength(v[0])/matchesPerStep
	}}
)

// steepPrices are those of the calls that can cost much more than reading their operands. They are paid everywhere.
var steepPrices = map[string]price{
	operators.In: ofMembership, inFunction: ofMembership, inWrittenFunction: ofMembership,
	"@all": ofSets, "@any": ofSets, "@only": ofSets, "@exactly": ofSets,
	"indexOf": ofSearch, "lastIndexOf": ofSearch, "matches": ofUnknownPattern,
	"distinct": {1, func(m *meter, v []ref.Val) int64 {
		return m.sizeInSteps(v[0]) * listLength(v[0]) / 2 / comparisonsPerStep
	}},
	"join": {2, func(_ *meter, v []ref.Val) int64 { return listLength(v[0]) * textLength(v[1]) / bytesPerStep }},
	"replace": {3, func(_ *meter, v []ref.Val) int64 {
		text, _ := v[0].(types.String)
		old, _ := v[1].(types.String)
		return int64(strings.Count(string(text), string(old))) * textLength(v[2]) / bytesPerStep
	}},
	"lists.range": {1, func(_ *meter, v []ref.Val) int64 {
		n, _ := v[0].(types.Int)
		return max(int64(n), 0)
	}},
}

// loopPrices are paid only in an expression that loops. Most functions have none, since the conversion of their operands pays for them.
var loopPrices = map[string]price{
	deepFunction: ofWhole, "flatten": ofWhole,
	plainFunction: ofLength, "reverse": ofLength, "slice": ofLength, "unwrapOpt": ofLength, "optional.unwrap": ofLength,
	spelledFunction: ofText, nearestFunction: ofText, "size": ofText,
	equalFunction: ofEquality, notEqualFunction: ofEquality,
	"@less": ofTexts, "@at_most": ofTexts, "@greater": ofTexts, "@at_least": ofTexts, findFunction: ofTexts,
}

func ofPattern(pattern string) price {
	parsed, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return ofUnknownPattern
	}
	program, _ := syntax.Compile(parsed.Simplify()) // It fails for no pattern that parses.
	width := int64(len(program.Inst))
	return price{1, func(_ *meter, v []ref.Val) int64 { return width * textLength(v[0]) / matchesPerStep }}
}

// A toll is what one call of meteredFunction does.
type toll struct {
	// turn is charged before a turn of a loop. It is 0 for an operand.
	turn int64
	// place is the operand's among a meter's. Only a call's last has the price.
	place int
	price price
}

// tolls are those of one expression, by the ids of their calls.
type tolls struct {
	byID     map[int64]toll
	operands int
}

// addTolls wraps in meteredFunction each part of a rewritten expression that must be paid for.
func addTolls(parsed *cel.Ast, loops bool) *tolls {
	tree, t := parsed.NativeRep(), &tolls{byID: map[int64]toll{}}
	r := rewriter{ExprFactory: ast.NewExprFactory(), lastID: ast.MaxID(tree)}
	wrap := func(e ast.Expr, due toll) ast.Expr {
		id := r.nextID()
		t.byID[id] = due
		return r.NewCall(id, meteredFunction, e)
	}
	ast.PostOrderVisit(tree.Expr(), ast.NewExprVisitor(func(e ast.Expr) {
		if loop := e.AsComprehension(); e.Kind() == ast.ComprehensionKind && loop.LoopStep().Kind() != ast.IdentKind { // cel.bind makes no turn.
			step := wrap(loop.LoopStep(), toll{turn: countSteps(loop.LoopStep())})
			e.SetKindCase(r.NewComprehension(e.ID(), loop.IterRange(), loop.IterVar(), loop.AccuVar(), loop.AccuInit(), loop.LoopCondition(), step, loop.Result()))
		}
		if e.Kind() != ast.CallKind {
			return
		}
		call := e.AsCall()
		name, operands := call.FunctionName(), slices.Clone(call.Args())
		hasTarget := call.IsMemberFunction() && !slices.Contains(namespaces, call.Target().AsIdent())
		if hasTarget {
			operands = slices.Insert(operands, 0, call.Target())
		} else if call.IsMemberFunction() {
			name = call.Target().AsIdent() + "." + name
		}
		p, found := priceOf(name, operands, loops)
		if !found || len(operands) < p.operands {
			return
		}
		for i := range p.operands {
			due := toll{place: t.operands}
			if i == p.operands-1 {
				due.price = p
			}
			operands[i] = wrap(operands[i], due)
			t.operands++
		}
		switch {
		case hasTarget:
			e.SetKindCase(r.NewMemberCall(e.ID(), name, operands[0], operands[1:]...))
		case call.IsMemberFunction():
			e.SetKindCase(r.NewMemberCall(e.ID(), call.FunctionName(), call.Target(), operands...))
		default:
			e.SetKindCase(r.NewCall(e.ID(), name, operands...))
		}
	}))
	return t
}

func priceOf(function string, operands []ast.Expr, loops bool) (p price, found bool) {
	if function == "matches" {
		if pattern, isWritten := operands[len(operands)-1].AsLiteral().(types.String); isWritten {
			return ofPattern(string(pattern)), true
		}
	}
	if setFunctions[function] != "" {
		return ofSets, true
	}
	p, found = steepPrices[function]
	if found || !loops {
		return p, found
	}
	p, found = loopPrices[function]
	return p, found
}

// countSteps counts the fields that a loop's body reads and the calls that it makes, less those that only convert or pay.
func countSteps(body ast.Expr) (steps int64) {
	ast.PostOrderVisit(body, ast.NewExprVisitor(func(e ast.Expr) {
		name := e.AsCall().FunctionName()
		if e.Kind() != ast.LiteralKind && name != meteredFunction && name != plainFunction && name != deepFunction {
			steps++
		}
	}))
	return max(steps, 1)
}

// decorate gives each call of meteredFunction its work. A function of CEL's could not reach the meter.
func (t *tolls) decorate(planned interpreter.InterpretableV2) (interpreter.InterpretableV2, error) {
	if call, ok := planned.(interpreter.InterpretableCall); ok && call.Function() == meteredFunction {
		return &metered{id: call.ID(), inner: call.Args()[0], toll: t.byID[call.ID()]}, nil
	}
	return planned, nil
}

type metered struct {
	id    int64
	inner interpreter.InterpretableV2
	toll
}

func (e *metered) ID() int64 { return e.id }

func (e *metered) Eval(vars interpreter.Activation) ref.Val {
	return interpreter.EvalActivation(vars, e.Exec)
}

func (e *metered) Exec(frame *interpreter.ExecutionFrame) ref.Val {
	found, _ := frame.ResolveName(meterVariable)
	m := found.(*meter)
	if e.turn > 0 {
		m.charge(e.turn)
		return e.inner.Exec(frame)
	}
	value := e.inner.Exec(frame)
	m.operands[e.place] = value
	if e.price.steps != nil {
		m.charge(e.price.steps(m, m.operands[e.place+1-e.price.operands:]))
	}
	return value
}

// budget is what an evaluation with these variables may cost.
func (v *Vars) budget() int64 {
	bytes := len(v.Result)
	if v.Call.Args != nil {
		bytes += len(v.Call.Args.Raw())
	}
	if v.Response != nil {
		bytes += len(v.Response.Body)
	}
	return maxCost + int64(bytes)
}
