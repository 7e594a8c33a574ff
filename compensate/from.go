package compensate

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/semelhq/semel/intent"
)

// Args builds a step's arguments: its own, with each entry of its From set
// from an earlier step's result. Values keep their type and every digit.
// results holds each earlier step's result, by index.
func Args(plan *intent.Plan, step intent.Step, results []json.RawMessage) (json.RawMessage, error) {
	if len(step.From) == 0 {
		return step.Args, nil
	}
	args := map[string]json.RawMessage{}
	if len(step.Args) > 0 && (json.Unmarshal(step.Args, &args) != nil || args == nil) {
		return nil, errors.New("the step's arguments are not a JSON object; give one, or none")
	}
	for _, arg := range slices.Sorted(maps.Keys(step.From)) {
		value, ok := Resolve(plan, step.From[arg], results)
		if !ok {
			return nil, fmt.Errorf("the argument %.80q comes from %.200q, which is not in that step's result", arg, step.From[arg])
		}
		args[arg] = value
	}
	var built bytes.Buffer
	encoder := json.NewEncoder(&built)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(args); err != nil {
		return nil, err
	}
	return bytes.TrimSpace(built.Bytes()), nil
}

// Resolve finds a value of [intent.Step.From] in the earlier steps' results. A
// part of the path is an object's key or an array's index.
func Resolve(plan *intent.Plan, from string, results []json.RawMessage) (json.RawMessage, bool) {
	source, path := plan.Source(from)
	if source < 0 || source >= len(results) {
		return nil, false
	}
	value := results[source]
	for _, part := range path {
		var object map[string]json.RawMessage
		var array []json.RawMessage
		switch index, err := strconv.Atoi(part); {
		case json.Unmarshal(value, &object) == nil:
			value = object[part]
		case err == nil && json.Unmarshal(value, &array) == nil && index >= 0 && index < len(array):
			value = array[index]
		default:
			return nil, false
		}
	}
	return value, len(value) > 0
}
