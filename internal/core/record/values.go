package record

import (
	"encoding/json"
	"math/big"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	// maxDigits bounds the text of a number that is spelled out. A longer one keeps its exponent.
	maxDigits = 100
	// MaxDiffers bounds the names of differing arguments that are kept, and maxArgName the bytes of each.
	MaxDiffers = 32
	maxArgName = 100
)

// PlainNumbers gives a decoded JSON value with each number spelled in one way: with no exponent and no needless zero.
func PlainNumbers(value any) any {
	return mapLeaves(value, func(leaf any) any {
		if n, ok := leaf.(json.Number); ok {
			return json.Number(plainSpelling(n))
		}
		return leaf
	})
}

// NumbersAsText gives a decoded JSON value with each number as its plain text, so that 1042, 1042.0 and "1042" are equal.
func NumbersAsText(value any) any {
	return mapLeaves(value, func(leaf any) any {
		if n, ok := leaf.(json.Number); ok {
			return plainSpelling(n)
		}
		return leaf
	})
}

var plainNumber = regexp.MustCompile(`^(0|-?[1-9][0-9]*|-?(0|[1-9][0-9]*)\.[0-9]*[1-9])$`)

// TextAsNumbers undoes [NumbersAsText]. It leaves texts such as "01042", "1.10" and "1e5" alone, since they may be names.
func TextAsNumbers(value any) any {
	return mapLeaves(value, func(leaf any) any {
		if text, ok := leaf.(string); ok && len(text) <= maxDigits && plainNumber.MatchString(text) {
			return json.Number(text)
		}
		return leaf
	})
}

func mapLeaves(value any, change func(any) any) any {
	switch v := value.(type) {
	case map[string]any:
		changed := make(map[string]any, len(v))
		for name, member := range v {
			changed[name] = mapLeaves(member, change)
		}
		return changed
	case []any:
		changed := make([]any, len(v))
		for i, item := range v {
			changed[i] = mapLeaves(item, change)
		}
		return changed
	}
	return change(value)
}

func plainSpelling(n json.Number) string {
	text := string(n)
	if plainNumber.MatchString(text) {
		return text
	}
	_, power, _ := strings.Cut(strings.ToLower(text), "e")
	exponent, _ := strconv.Atoi(power) // It is 0 if there is none.
	if len(text) > maxDigits || exponent > maxDigits || exponent < -maxDigits {
		return text
	}
	exact, _ := new(big.Rat).SetString(text) // It is a JSON number.
	return FormatAmount(exact)
}

// DifferingArgs names, in order, the arguments that only one of two intents has, or that have different values.
func DifferingArgs(a, b *Intent) (names []string) {
	if a.Erased != nil || b.Erased != nil {
		return []string{ErasedText}
	}
	x, y := a.Args.Value(), b.Args.Value()
	for name, value := range x {
		if other, has := y[name]; !has || !reflect.DeepEqual(NumbersAsText(value), NumbersAsText(other)) {
			names = append(names, name)
		}
	}
	for name := range y {
		if _, has := x[name]; !has {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// BoundNames cuts a list of arguments' names down to what is stored and shown.
func BoundNames(names []string) (bounded []string) {
	for _, name := range names[:min(len(names), MaxDiffers)] {
		bounded = append(bounded, strings.ToValidUTF8(name[:min(len(name), maxArgName)], ""))
	}
	return bounded
}
