// Package keyfield owns the field of a request that carries the idempotency key. It puts
// the key there, and keeps that name from agents, who must not be able to choose a key.
package keyfield

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/driver/expr"
)

// A Name is that of a top-level field. The empty name is no field, and its methods change nothing.
type Name string

// Set gives a JSON object whose last member is the key, and whose other bytes are as they were.
// A provider that ignores letter case in names mostly takes the last, so an agent's other spelling does not win.
func (n Name) Set(object json.RawMessage, key string) json.RawMessage {
	if n == "" {
		return object
	}
	object = n.cut(object)
	members := bytes.TrimSpace(object[:bytes.LastIndexByte(object, '}')])
	end := bytes.IndexByte(object, '{') + len(members)
	added := expr.AppendJSON(nil, expr.Fields{{Name: string(n), Value: key}})
	added = added[1 : len(added)-1]
	if len(members) == 1 {
		return slices.Concat(object[:end], added, object[end:])
	}
	return slices.Concat(object[:end], []byte(","), added, object[end:])
}

// cut takes the field out of a valid JSON object, in which no name comes twice.
func (n Name) cut(object json.RawMessage) json.RawMessage {
	d := json.NewDecoder(bytes.NewReader(object))
	_, _ = d.Token() // This is the opening brace.
	start := d.InputOffset()
	for isFirst := true; d.More(); isFirst = false {
		name, err := d.Token()
		if err != nil || d.Decode(new(json.RawMessage)) != nil {
			break
		}
		end := d.InputOffset()
		if name != string(n) {
			start = end
			continue
		}
		// A later member goes with the comma before it, and the first with the one after it.
		rest := object[end:]
		if isFirst && d.More() {
			_, rest, _ = bytes.Cut(rest, []byte(","))
		}
		return slices.Concat(object[:start], rest)
	}
	return object
}

// Drop gives the arguments without what an agent has sent under the name.
func (n Name) Drop(args *intent.Args) *intent.Args {
	if n == "" || args == nil {
		return args
	}
	if _, sent := args.Value()[string(n)]; !sent {
		return args
	}
	return intent.NewArgs(n.cut(args.Raw()))
}

// Without gives the object that a template has made, less the field. Any other value is an error, since it could carry no key.
func (n Name) Without(value any) (any, error) {
	if n == "" {
		return value, nil
	}
	switch v := value.(type) {
	case expr.Fields:
		return slices.DeleteFunc(slices.Clone(v), func(f expr.Field) bool { return f.Name == string(n) }), nil
	case map[string]any:
		v = maps.Clone(v)
		delete(v, string(n))
		return v, nil
	}
	return nil, fmt.Errorf("the value is not an object, so it has no place for the key in %q", n)
}
