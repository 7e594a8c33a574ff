package expr

import (
	"cmp"
	"encoding/json"
	"errors"
	"math"
	"reflect"
	"strconv"
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
)

// A number is a JSON number as it was spelled, where a CEL int would not give that spelling back.
type number string

var numberType = types.NewOpaqueType("number")

func fromNumber(text json.Number) ref.Val {
	if n, err := strconv.ParseInt(string(text), 10, 64); err == nil && text != "-0" {
		return types.Int(n)
	}
	return number(text)
}

func (n number) Type() ref.Type { return numberType }
func (n number) Value() any     { return json.Number(n) }

func (n number) ConvertToNative(reflect.Type) (any, error) {
	return nil, errors.New("a number has too many digits for this; convert it with string() or double()")
}

func (n number) ConvertToType(to ref.Type) ref.Val {
	if to == types.TypeType {
		return types.DoubleType
	}
	return types.NoSuchOverloadErr()
}

func (n number) Equal(other ref.Val) ref.Val {
	d, ok := decimalOf(other)
	return types.Bool(ok && d == parseDecimal(string(n)))
}

// plain is the CEL int, uint or double of the same value. If there is none it is
// n itself, which then equals none of those and takes part in no arithmetic.
func (n number) plain() ref.Val {
	const maxIntegerDigits = 20
	d := parseDecimal(string(n))
	if d.sign == 0 {
		return types.IntZero
	}
	if zeros := d.point - int64(len(d.digits)); zeros >= 0 && d.point <= maxIntegerDigits {
		whole := d.digits + strings.Repeat("0", int(zeros))
		if d.sign < 0 {
			whole = "-" + whole
		}
		if i, err := strconv.ParseInt(whole, 10, 64); err == nil {
			return types.Int(i)
		}
		if u, err := strconv.ParseUint(whole, 10, 64); err == nil {
			return types.Uint(u)
		}
	}
	if f, err := strconv.ParseFloat(string(n), 64); err == nil {
		if back, _ := decimalOf(types.Double(f)); back == d {
			return types.Double(f)
		}
	}
	return n
}

// A decimal is sign × 0.digits × 10^point, with no zero at either end of digits.
// Equal values are equal decimals, and no exponent is ever multiplied out.
type decimal struct {
	sign   int
	digits string
	point  int64
}

func parseDecimal(text string) decimal {
	d := decimal{sign: 1}
	if rest, negative := strings.CutPrefix(text, "-"); negative {
		d.sign, text = -1, rest
	}
	if at := strings.IndexAny(text, "eE"); at >= 0 {
		d.point, _ = strconv.ParseInt(text[at+1:], 10, 62) // one that is out of range becomes the nearest that is not
		text = text[:at]
	}
	whole, fraction, _ := strings.Cut(text, ".")
	d.digits = strings.TrimLeft(whole+fraction, "0")
	d.point += int64(len(d.digits) - len(fraction))
	d.digits = strings.TrimRight(d.digits, "0")
	if d.digits == "" {
		return decimal{}
	}
	return d
}

// decimalOf takes a double as the shortest decimal that gives it, which is what its author wrote.
func decimalOf(value ref.Val) (decimal, bool) {
	switch v := value.(type) {
	case number:
		return parseDecimal(string(v)), true
	case types.Int:
		return parseDecimal(strconv.FormatInt(int64(v), 10)), true
	case types.Uint:
		return parseDecimal(strconv.FormatUint(uint64(v), 10)), true
	case types.Double:
		if f := float64(v); !math.IsNaN(f) && !math.IsInf(f, 0) {
			return parseDecimal(strconv.FormatFloat(f, 'e', -1, 64)), true
		}
	}
	return decimal{}, false
}

func (d decimal) compare(other decimal) int {
	if d.sign != other.sign {
		return cmp.Compare(d.sign, other.sign)
	}
	return d.sign * cmp.Or(cmp.Compare(d.point, other.point), strings.Compare(d.digits, other.digits))
}
