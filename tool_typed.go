package semel

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/tool"
)

// typeTool gives a tool what follows from its types: its schema, its check of arguments, and its undo.
func typeTool[Args, Result any](t *tool.Tool, undoTool string, undo func(Args, Result) (any, bool)) (*argsReader[Args], error) {
	reader, err := newArgsReader[Args]()
	if err != nil {
		return nil, err
	}
	t.Input = reader.input
	t.Policy.Validate = func(args *intent.Args) error {
		_, err := reader.read(args)
		return err
	}
	if (undoTool == "") != (undo == nil) {
		return nil, errors.New("UndoTool and Undo go together; set both, or neither")
	}
	if undo == nil {
		return reader, nil
	}
	ask := func(call intent.Call, stored json.RawMessage) (undoArgs json.RawMessage, automatic bool, err error) {
		defer panicAsError(&err)
		args, err := reader.read(call.Args)
		if err != nil {
			return nil, false, err
		}
		var result Result
		if err := decodeValue(stored, &result); err != nil {
			return nil, false, fmt.Errorf("the result on record is not a %T: %w", result, err)
		}
		value, automatic := undo(args, result)
		if undoArgs, err = encodeValue(value); err == nil && undoArgs[0] != '{' {
			err = fmt.Errorf("the undo's arguments are a %T; give a struct or a map", value)
		}
		return undoArgs, automatic, err
	}
	t.Policy.Undo = &tool.Undo{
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
	return reader, nil
}
