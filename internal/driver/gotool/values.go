package gotool

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"regexp"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/text/plainjson"
	"github.com/semelhq/semel/tool"
)

// Types holds a tool's arguments to the schema of Args, and decodes them.
type Types[Args any] struct {
	schema *jsonschema.Resolved
	// err is a mistake in the tool's declaration. Bind reports it.
	err error
}

// SetTypes gives a tool what follows from its types: its schema, its check of arguments, and its undo.
func SetTypes[Args, Result any](t *tool.Tool, undoTool string, undo func(Args, Result) (any, bool)) Types[Args] {
	input, schema, err := resolveSchema(reflect.TypeFor[Args]())
	if err != nil {
		return Types[Args]{err: fmt.Errorf("%s cannot be its arguments: %w", reflect.TypeFor[Args](), err)}
	}
	types := Types[Args]{schema: schema}
	t.Input = input
	t.Policy.Validate = func(args *intent.Args) error {
		_, err := types.read(args)
		return err
	}
	if (undoTool == "") != (undo == nil) {
		types.err = errors.New("UndoTool and Undo go together; set both, or neither")
	} else if undo != nil {
		t.Policy.Undo = undoPolicy(types, undoTool, undo)
	}
	return types
}

func undoPolicy[Args, Result any](types Types[Args], undoTool string, undo func(Args, Result) (any, bool)) *tool.Undo {
	ask := func(call intent.Call, stored json.RawMessage) (undoArgs json.RawMessage, automatic bool, err error) {
		defer panicAsError(&err)
		args, err := types.read(call.Args)
		if err != nil {
			return nil, false, err
		}
		var result Result
		if err := plainjson.Decode(stored, &result); err != nil {
			return nil, false, fmt.Errorf("the result on record is not a %T: %w", result, err)
		}
		value, automatic := undo(args, result)
		undoArgs, err = encodeValue(value)
		if err == nil && undoArgs[0] != '{' {
			err = fmt.Errorf("the undo's arguments are a %T; give a struct or a map", value)
		}
		return undoArgs, automatic, err
	}
	return &tool.Undo{
		Tool: undoTool,
		Args: func(call intent.Call, result json.RawMessage) (json.RawMessage, error) {
			undoArgs, _, err := ask(call, result)
			return undoArgs, err
		},
		Automatic: func(call intent.Call, result json.RawMessage) (bool, error) {
			_, automatic, err := ask(call, result)
			return automatic, err
		},
	}
}

// schemaPlace is how the validator says where it is, once for each level.
var schemaPlace = regexp.MustCompile(`^(?:validating (\S+): )+`)

// read gives a value of its own each time, so that an attempt cannot change the next one's.
func (r Types[Args]) read(given *intent.Args) (args Args, err error) {
	defer panicAsError(&err)
	defer func() { // The error's methods are the tool's own code and may panic, so call them here.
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
	err = plainjson.Decode(given.Raw(), &args)
	if _, mistyped := errors.AsType[*json.UnmarshalTypeError](err); mistyped {
		// 1.0 and 1e3 are integers to the schema and to the fingerprint, but not to the decoder.
		asInteger := func(n json.Number) any { return plainjson.AsInteger(n) }
		plain, _ := json.Marshal(mapNumbers(given.Value(), asInteger)) // it was JSON before
		args = *new(Args)
		err = plainjson.Decode(plain, &args)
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

// outcomeOf has no result if that cannot be encoded. The effect has been made all the same.
func outcomeOf(result any) tool.Outcome {
	text, err := encodeValue(result)
	if err != nil {
		return tool.Outcome{}
	}
	if len(text) <= tool.MaxResult {
		return tool.Outcome{Result: text}
	}
	// Each byte of JSON takes at most two in a string, bar a few rare characters, which the executor bounds.
	text, _ = encodeValue(strings.ToValidUTF8(string(text[:tool.MaxResult/2-1]), "")) // a string always encodes
	return tool.Outcome{Result: text, Truncated: true}
}

// encodeValue survives a panic in the value's own MarshalJSON.
func encodeValue(value any) (text json.RawMessage, err error) {
	defer panicAsError(&err)
	return plainjson.Marshal(value)
}
