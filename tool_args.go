package semel

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/big"
	"reflect"
	"regexp"
	"strconv"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/semelhq/semel/intent"
)

// An argsReader holds an intent's arguments to the schema of Args, and decodes them.
type argsReader[Args any] struct {
	input  json.RawMessage
	schema *jsonschema.Resolved
}

func newArgsReader[Args any]() (*argsReader[Args], error) {
	schema, err := schemaOf(reflect.TypeFor[Args]())
	r := &argsReader[Args]{}
	if err == nil {
		r.input, err = json.Marshal(schema)
	}
	if err == nil {
		r.schema, err = schema.Resolve(nil)
	}
	if err != nil {
		return nil, fmt.Errorf("%s cannot be its arguments: %w", reflect.TypeFor[Args](), err)
	}
	return r, nil
}

// schemaPlace is how the validator says where it is, once for each level.
var schemaPlace = regexp.MustCompile(`^(?:validating (\S+): )+`)

// read gives a value of its own each time, so that an attempt cannot change the next one's.
func (r *argsReader[Args]) read(given *intent.Args) (args Args, err error) {
	defer panicAsError(&err)
	defer func() { // an error's methods are the tool's own code too, so they run only here
		if err != nil {
			err = errors.New(withoutURL(err.Error(), err))
		}
	}()
	if err := r.schema.Validate(mapNumbers(given.Value(), roughNumber)); err != nil {
		return args, errors.New(schemaPlace.ReplaceAllStringFunc(err.Error(), func(places string) string {
			path := strings.TrimPrefix(schemaPlace.FindStringSubmatch(places)[1], "root")
			return "args" + strings.NewReplacer("/properties/", ".", "/items", "[]", "/additionalProperties", ".*").Replace(path) + ": "
		}))
	}
	err = decodeValue(given.Raw(), &args)
	if _, mistyped := errors.AsType[*json.UnmarshalTypeError](err); mistyped {
		// 1.0 and 1e3 are integers to the schema and to the fingerprint, but not to the decoder.
		plain, _ := json.Marshal(mapNumbers(given.Value(), plainNumber)) // it was JSON before
		args = *new(Args)
		err = decodeValue(plain, &args)
	}
	if fault, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return args, fmt.Errorf("args.%s: %.80s does not fit a Go %s", fault.Field, fault.Value, fault.Type)
	}
	if err != nil {
		return args, err
	}
	for _, receiver := range []any{&args, args} {
		if v, ok := receiver.(interface{ Validate() error }); ok {
			return args, v.Validate()
		}
	}
	return args, nil
}

// decodeValue keeps every digit of a number that lands in an interface.
func decodeValue(text []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	return decoder.Decode(into)
}

func mapNumbers(value any, change func(json.Number) any) any {
	switch v := value.(type) {
	case json.Number:
		return change(v)
	case []any:
		list := make([]any, len(v))
		for i, item := range v {
			list[i] = mapNumbers(item, change)
		}
		return list
	case map[string]any:
		object := make(map[string]any, len(v))
		for name, member := range v {
			object[name] = mapNumbers(member, change)
		}
		return object
	}
	return value
}

// roughNumber is for the validator, which takes a json.Number for a string. What
// rounding lets through, the decoder refuses, since it reads the digits themselves.
func roughNumber(n json.Number) any {
	if whole, err := n.Int64(); err == nil {
		return whole
	}
	rough, _ := n.Float64() // infinite if out of range
	return max(-math.MaxFloat64, min(rough, math.MaxFloat64))
}

// plainNumber spells a whole number as digits alone, if it could be a Go integer.
func plainNumber(n json.Number) any {
	const most = 64 // characters, and powers of ten: multiplying out 1e999999999 would not end
	_, exponent, _ := strings.Cut(strings.ToLower(string(n)), "e")
	if power, _ := strconv.Atoi(exponent); len(n) > most || power > most || power < -most {
		return n
	}
	if exact, ok := new(big.Rat).SetString(string(n)); ok && exact.IsInt() {
		return json.Number(exact.Num().String())
	}
	return n
}
