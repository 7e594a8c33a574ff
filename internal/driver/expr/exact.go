package expr

import (
	"encoding/json"
	"strconv"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"github.com/semelhq/semel/classifier"
)

// adapter presents decoded JSON to CEL, converting each value when it is reached.
type adapter struct{}

func (a adapter) NativeToValue(value any) ref.Val {
	switch v := value.(type) {
	case json.Number:
		return fromNumber(v)
	case *classifier.Part:
		return a.NativeToValue(v.Value())
	case map[string]any:
		return types.NewStringInterfaceMap(a, v)
	case []any:
		return types.NewDynamicList(a, v)
	}
	return types.DefaultTypeAdapter.NativeToValue(value)
}

// exactFunctions declares what [rewrite] and [addTolls] call.
func exactFunctions() []cel.EnvOption {
	same := cel.TypeParamType("T")
	conversion := func(name string, convert func(ref.Val) ref.Val) cel.EnvOption {
		return cel.Function(name, cel.Overload(name+"_any", []*cel.Type{same}, same, cel.UnaryBinding(convert)))
	}
	ordering := func(operator string, holds func(order types.Int) bool) cel.EnvOption {
		name := orderings[operator]
		return cel.Function(name, cel.Overload(name+"_any", []*cel.Type{cel.DynType, cel.DynType}, cel.BoolType,
			cel.BinaryBinding(func(a, b ref.Val) ref.Val {
				if order, ok := compare(a, b).(types.Int); ok {
					return types.Bool(holds(order))
				}
				return types.NewErr("%s cannot be compared with %s", a.Type().TypeName(), b.Type().TypeName())
			})))
	}
	return []cel.EnvOption{
		conversion(meteredFunction, func(value ref.Val) ref.Val { return value }),
		conversion(plainFunction, plain),
		conversion(deepFunction, deep),
		conversion(spelledFunction, spelled),
		conversion(nearestFunction, nearest),
		ordering(operators.Less, func(order types.Int) bool { return order < 0 }),
		ordering(operators.LessEquals, func(order types.Int) bool { return order <= 0 }),
		ordering(operators.Greater, func(order types.Int) bool { return order > 0 }),
		ordering(operators.GreaterEquals, func(order types.Int) bool { return order >= 0 }),
	}
}

func compare(a, b ref.Val) ref.Val {
	if x, ok := a.(types.Int); ok {
		if y, ok := b.(types.Int); ok {
			return x.Compare(y)
		}
	}
	if x, ok := decimalOf(a); ok {
		if y, ok := decimalOf(b); ok {
			return types.Int(x.compare(y))
		}
	}
	if comparer, ok := a.(traits.Comparer); ok {
		return comparer.Compare(b)
	}
	return nil
}

func plain(value ref.Val) ref.Val {
	if n, ok := value.(number); ok {
		return n.plain()
	}
	return value
}

func deep(value ref.Val) ref.Val {
	switch v := value.(type) {
	case *types.Optional:
		if v.HasValue() {
			return types.OptionalOf(deep(v.GetValue()))
		}
	case traits.Mapper:
		entries := map[ref.Val]ref.Val{}
		for keys := v.Iterator(); keys.HasNext() == types.True; {
			key := keys.Next()
			entries[key] = deep(v.Get(key))
		}
		return types.NewRefValMap(adapter{}, entries)
	case traits.Lister:
		var items []ref.Val
		for each := v.Iterator(); each.HasNext() == types.True; {
			items = append(items, deep(each.Next()))
		}
		return types.NewRefValList(adapter{}, items)
	}
	return plain(value)
}

func spelled(value ref.Val) ref.Val {
	if n, ok := value.(number); ok {
		return types.String(n)
	}
	return value
}

func nearest(value ref.Val) ref.Val {
	n, ok := value.(number)
	if !ok {
		return value
	}
	f, err := strconv.ParseFloat(string(n), 64)
	if err != nil {
		return types.NewErrFromString("a number is too large for a double")
	}
	return types.Double(f)
}

func size(value traits.Sizer) uint64 {
	n, _ := value.Size().(types.Int)
	return uint64(max(n, 0))
}
