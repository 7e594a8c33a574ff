package mcpdoor

import (
	"bytes"
	"encoding/json"
	"slices"

	"github.com/semelhq/semel/internal/text/plainjson"
)

var byteOrderMark = []byte("\ufeff")

// An object is a JSON object whose members keep their order, and their values every byte.
type object []member

type member struct {
	name  string
	value json.RawMessage
}

// split gives no members for anything but an object.
func split(raw json.RawMessage) (o object) {
	decoder := json.NewDecoder(bytes.NewReader(raw))
	if opening, _ := decoder.Token(); opening != json.Delim('{') {
		return nil
	}
	for decoder.More() {
		name, err := decoder.Token()
		var value json.RawMessage
		if err != nil || decoder.Decode(&value) != nil {
			return nil
		}
		o = append(o, member{name.(string), value})
	}
	return o
}

func (o object) find(name string) int {
	return slices.IndexFunc(o, func(m member) bool { return m.name == name })
}

func (o object) get(name string) json.RawMessage {
	if i := o.find(name); i >= 0 {
		return o[i].value
	}
	return nil
}

// text is empty unless the member is a string.
func (o object) text(name string) (text string) {
	_ = json.Unmarshal(o.get(name), &text)
	return text
}

func (o object) hasText(name string) bool { return bytes.HasPrefix(o.get(name), []byte(`"`)) }

// items gives none for anything but a list.
func items(raw json.RawMessage) (list []json.RawMessage) {
	if bytes.HasPrefix(raw, []byte("[")) {
		_ = json.Unmarshal(raw, &list)
	}
	return list
}

func (o object) with(name string, value json.RawMessage) object {
	if i := o.find(name); i >= 0 {
		o[i].value = value
		return o
	}
	return append(o, member{name, value})
}

func (o object) without(name string) object {
	return slices.DeleteFunc(o, func(m member) bool { return m.name == name })
}

func (o object) join() json.RawMessage {
	out := []byte{'{'}
	for i, m := range o {
		if i > 0 {
			out = append(out, ',')
		}
		out = append(append(append(out, encode(m.name)...), ':'), m.value...)
	}
	return append(out, '}')
}

// encode takes only values that always encode. It leaves <, > and & as a model can read them.
func encode(value any) json.RawMessage {
	data, err := plainjson.Marshal(value)
	if err != nil {
		panic(err)
	}
	return data
}
