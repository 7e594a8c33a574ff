package expr

import (
	"encoding/json"
	"fmt"
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"github.com/semelhq/semel/classifier"
)

// CEL takes values of different types for unequal, so `args.force == true` is false of
// "true", which a provider may well obey. The comparisons here give true, false, or an
// error where the answer hangs on such a mismatch. As with && and ||, an answer that
// holds however the mismatch is read wins over the error.

// A comparer compares values for one evaluation.
type comparer struct {
	vars *Vars
	// tolerant lets values of different types be unequal, unless one spells the other.
	tolerant bool
}

func kindOf(value ref.Val) string {
	switch value.(type) {
	case number, types.Int, types.Uint, types.Double:
		return "a number"
	case types.String:
		return "a text"
	case types.Bool:
		return "a boolean"
	case *types.Optional:
		return "an optional"
	case traits.Mapper:
		return "an object"
	case traits.Lister:
		return "a list"
	}
	return value.Type().TypeName()
}

// fail also notes the error, since CEL may keep another in its place.
func (c comparer) fail(format string, a, b ref.Val) ref.Val {
	err := fmt.Errorf(format+", so it %w", kindOf(a), kindOf(b), classifier.ErrCannotJudge)
	return (*activation)(c.vars).fail(err)
}

func (c comparer) equal(a, b ref.Val) ref.Val {
	switch {
	case types.IsError(a):
		return a
	case types.IsError(b):
		return b
	case a == types.NullValue, b == types.NullValue:
		return types.Bool(a == b)
	case kindOf(a) != kindOf(b) && c.tolerant && !spellsTheSame(a, b):
		return types.False
	case kindOf(a) != kindOf(b):
		return c.fail("it compares %s with %s", a, b)
	}
	switch x := a.(type) {
	case *types.Optional:
		if y := b.(*types.Optional); x.HasValue() && y.HasValue() {
			return c.equal(x.GetValue(), y.GetValue())
		}
	case traits.Mapper:
		return c.equalObjects(x, b.(traits.Mapper))
	case traits.Lister:
		return c.equalLists(x, b.(traits.Lister))
	}
	return types.Equal(plain(a), plain(b))
}

func (c comparer) equalObjects(a, b traits.Mapper) ref.Val {
	if size(a) != size(b) {
		return types.False
	}
	return all(a, func(key ref.Val) ref.Val {
		if found := c.hasKey(b, key); found != types.True {
			return found
		}
		return c.equal(a.Get(key), b.Get(key))
	})
}

func (c comparer) equalLists(a, b traits.Lister) ref.Val {
	if size(a) != size(b) {
		return types.False
	}
	others := b.Iterator()
	return all(a, func(item ref.Val) ref.Val { return c.equal(item, others.Next()) })
}

func (c comparer) notEqual(a, b ref.Val) ref.Val {
	answer := c.equal(a, b)
	if equal, ok := answer.(types.Bool); ok {
		return !equal
	}
	return answer
}

func (c comparer) in(needle, haystack ref.Val) ref.Val {
	switch v := haystack.(type) {
	case traits.Mapper:
		return c.hasKey(v, needle)
	case traits.Lister:
		return some(v, func(item ref.Val) ref.Val { return c.equal(needle, item) })
	}
	return c.fail("it looks for %s in %s", needle, haystack)
}

// inWritten searches a list that the rule's author wrote out. One that mixes
// types, as [true, "yes"] does, says what counts for a value of each.
func (c comparer) inWritten(needle, list ref.Val) ref.Val {
	_, nested := needle.(traits.Iterable)
	hasItsKind := some(list.(traits.Lister), func(item ref.Val) ref.Val { return types.Bool(kindOf(item) == kindOf(needle)) })
	c.tolerant = c.tolerant || !nested && hasItsKind == types.True
	return c.in(needle, list)
}

func (c comparer) hasKey(object traits.Mapper, key ref.Val) ref.Val {
	_, isText := key.(types.String)
	if _, isJSON := object.Value().(map[string]any); isJSON && isText {
		return object.Contains(key)
	}
	return some(object, func(name ref.Val) ref.Val { return c.equal(key, name) })
}

func (c comparer) containsAll(list, wanted ref.Val) ref.Val {
	return c.search(all, list, wanted)
}

func (c comparer) containsAny(list, wanted ref.Val) ref.Val {
	return c.search(some, list, wanted)
}

func (c comparer) containsOnly(list, allowed ref.Val) ref.Val { return c.containsAll(allowed, list) }

func (c comparer) containsExactly(a, b ref.Val) ref.Val {
	forth, back := c.containsAll(a, b), c.containsAll(b, a)
	if forth == types.True || back == types.False {
		return back
	}
	return forth
}

func (c comparer) search(howMany func(traits.Iterable, func(ref.Val) ref.Val) ref.Val, list, wanted ref.Val) ref.Val {
	_, isList := list.(traits.Lister)
	items, wantsList := wanted.(traits.Lister)
	if !isList || !wantsList {
		return c.fail("it needs two lists, and has %s and %s", list, wanted)
	}
	return howMany(items, func(item ref.Val) ref.Val { return c.in(item, list) })
}

// find is x[?key]. CEL's own finds nothing in a text, though that may be an object which an agent has quoted.
func (c comparer) find(container, key ref.Val) ref.Val {
	key = plain(key)
	switch v := container.(type) {
	case types.Null:
		return types.OptionalNone
	case *types.Optional:
		if !v.HasValue() {
			return v
		}
		return c.find(v.GetValue(), key)
	case traits.Mapper:
		switch found := c.hasKey(v, key); found {
		case types.True:
			return optionalOf(v.Get(key))
		case types.False:
			return types.OptionalNone
		default:
			return found
		}
	case traits.Lister:
		index, isIndex := key.ConvertToType(types.IntType).(types.Int)
		isIndex = isIndex && types.Equal(index, key) == types.True
		if isIndex && index >= 0 && uint64(index) < size(v) {
			return optionalOf(v.Get(key))
		}
		if isIndex || size(v) == 0 { // some servers write an empty object as []
			return types.OptionalNone
		}
	}
	return c.fail("it looks up %s in %s", key, container)
}

func optionalOf(value ref.Val) ref.Val {
	if types.IsError(value) {
		return value
	}
	return types.OptionalOf(value)
}

func all(items traits.Iterable, test func(ref.Val) ref.Val) ref.Val {
	return fold(items, test, types.False)
}

func some(items traits.Iterable, test func(ref.Val) ref.Val) ref.Val {
	return fold(items, test, types.True)
}

// fold gives the decisive answer if any item does, or else an error if any does, or else the opposite.
func fold(items traits.Iterable, test func(ref.Val) ref.Val, decisive types.Bool) ref.Val {
	var result ref.Val = !decisive
	for each := items.Iterator(); each.HasNext() == types.True; {
		answer := test(each.Next())
		if answer == decisive {
			return answer
		}
		if types.IsError(answer) {
			result = answer
		}
	}
	return result
}

// spellsTheSame is true of 7 and "7.0", and of any two of true, "True" and 1.
func spellsTheSame(a, b ref.Val) bool {
	x, aIsNumeric := numericMeaning(a)
	y, bIsNumeric := numericMeaning(b)
	return aIsNumeric && bIsNumeric && x == y
}

func numericMeaning(value ref.Val) (decimal, bool) {
	switch value.(type) {
	case types.Bool, types.String:
	default:
		return decimalOf(value)
	}
	text := strings.ToLower(strings.TrimSpace(fmt.Sprint(value.Value())))
	switch text {
	case "true":
		text = "1"
	case "false":
		text = "0"
	}
	isNumber := strings.IndexAny(text, "-0123456789") == 0 && json.Valid([]byte(text))
	return parseDecimal(text), isNumber
}
