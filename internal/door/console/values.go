package console

import (
	"bytes"
	"encoding/json"
	"html/template"
	"unicode/utf8"
)

const (
	// maxFields is the most that are worth a row each.
	maxFields = 100
	// maxIndented bounds what is indented, since deep nesting could make it sixty times as large.
	maxIndented = 32 << 10
	// longValue is where a value gets a box that scrolls, and says how long it is.
	longValue = 1500
)

// A value is JSON, or one member of an object, as it is shown. Nothing is ever left out of it.
type value struct {
	Name string
	// Text is a string's own characters, and anything else as it was written.
	Text     string
	IsString bool
	// Long is how many characters it has, if it may not all be in view.
	Long int
}

// fieldsOf gives an object's members in the order written, or nothing if it is no such object or has too many.
func fieldsOf(raw json.RawMessage) (fields []value) {
	decoder := json.NewDecoder(bytes.NewReader(raw))
	if open, _ := decoder.Token(); open != json.Delim('{') {
		return nil
	}
	for decoder.More() {
		var member json.RawMessage
		name, _ := decoder.Token()
		if decoder.Decode(&member) != nil || len(fields) == maxFields {
			return nil
		}
		field := value{Text: indented(member), IsString: member[0] == '"'}
		if field.IsString && json.Unmarshal(member, &field.Text) != nil {
			return nil
		}
		field.Name, _ = name.(string)
		if n := utf8.RuneCountInString(field.Text); n > longValue || bytes.Count([]byte(field.Text), []byte("\n")) > 12 {
			field.Long = n
		}
		fields = append(fields, field)
	}
	return fields
}

// exact shows JSON with every digit and escape as it was written.
func exact(raw json.RawMessage) template.HTML { return markedValue(indented(raw)) }

func indented(raw json.RawMessage) string {
	var out bytes.Buffer
	if len(raw) > maxIndented || json.Indent(&out, raw, "", "  ") != nil || out.Len() > 4*maxIndented {
		return string(raw)
	}
	return out.String()
}

// compact drops the spaces between JSON's tokens, among which a carriage return is the one that is hidden.
func compact(raw json.RawMessage) json.RawMessage {
	var out bytes.Buffer
	if json.Compact(&out, raw) != nil {
		return raw
	}
	return out.Bytes()
}
