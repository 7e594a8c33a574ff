package expr

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"unicode/utf8"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
)

// Fields are an object whose names the configuration chose, in the order that it gave them.
type Fields []Field

// A Field is one member of an object.
type Field struct {
	Name  string
	Value any
}

func toJSON(value ref.Val) (out any, present bool, err error) {
	switch v := value.(type) {
	case types.String:
		return string(v), true, nil
	case types.Int:
		return json.Number(strconv.FormatInt(int64(v), 10)), true, nil
	case types.Uint:
		return json.Number(strconv.FormatUint(uint64(v), 10)), true, nil
	case number:
		return json.Number(v), true, nil
	case types.Double:
		text, err := json.Marshal(float64(v))
		if err != nil {
			return nil, false, errors.New("it gave a number that is not finite")
		}
		return json.Number(text), true, nil
	case types.Bool:
		return bool(v), true, nil
	case types.Null:
		return nil, true, nil
	case types.Bytes:
		return base64.StdEncoding.EncodeToString(v), true, nil
	case types.Timestamp, types.Duration:
		return toJSON(v.ConvertToType(types.StringType))
	case *types.Optional:
		if !v.HasValue() {
			return nil, false, nil
		}
		return toJSON(v.GetValue())
	case *types.Err:
		return nil, false, v.Unwrap()
	case traits.Mapper:
		out, err = objectToJSON(v)
		return out, err == nil, err
	case traits.Lister:
		out, err = listToJSON(v)
		return out, err == nil, err
	}
	return nil, false, fmt.Errorf("it gave %s, which JSON cannot hold", value.Type().TypeName())
}

func objectToJSON(from traits.Mapper) (map[string]any, error) {
	out := make(map[string]any, size(from))
	for keys := from.Iterator(); keys.HasNext() == types.True; {
		key := keys.Next()
		name, ok := key.(types.String)
		if !ok {
			return nil, errors.New("it gave a map with a key that is not a string")
		}
		value, present, err := toJSON(from.Get(key))
		if err != nil {
			return nil, err
		}
		if present {
			out[string(name)] = value
		}
	}
	return out, nil
}

func listToJSON(from traits.Lister) ([]any, error) {
	out := make([]any, 0, size(from))
	for items := from.Iterator(); items.HasNext() == types.True; {
		value, present, err := toJSON(items.Next())
		if err != nil {
			return nil, err
		}
		if present {
			out = append(out, value)
		}
	}
	return out, nil
}

// AppendJSON writes nil, a bool, a string, a [json.Number], or a []any,
// map[string]any or [Fields] of those. Equal values give equal bytes: a map's keys are sorted.
func AppendJSON(out []byte, value any) []byte {
	switch v := value.(type) {
	case string:
		return appendString(out, v)
	case json.Number:
		return append(out, v...)
	case bool:
		return strconv.AppendBool(out, v)
	case []any:
		out = append(out, '[')
		for i, item := range v {
			out = AppendJSON(comma(out, i), item)
		}
		return append(out, ']')
	case Fields:
		out = append(out, '{')
		for i, field := range v {
			out = AppendJSON(append(appendString(comma(out, i), field.Name), ':'), field.Value)
		}
		return append(out, '}')
	case map[string]any:
		out = append(out, '{')
		for i, name := range slices.Sorted(maps.Keys(v)) {
			out = AppendJSON(append(appendString(comma(out, i), name), ':'), v[name])
		}
		return append(out, '}')
	}
	return append(out, "null"...)
}

func comma(out []byte, i int) []byte {
	if i > 0 {
		return append(out, ',')
	}
	return out
}

// appendString is written out because digests cover its output, which must not change with Go's version.
func appendString(out []byte, text string) []byte {
	const hex = "0123456789abcdef"
	out = append(out, '"')
	for _, r := range text {
		switch {
		case r == '"', r == '\\':
			out = append(out, '\\', byte(r))
		case r == '\n':
			out = append(out, `\n`...)
		case r < ' ':
			out = append(out, '\\', 'u', '0', '0', hex[r>>4], hex[r&0xF])
		default:
			out = utf8.AppendRune(out, r)
		}
	}
	return append(out, '"')
}
