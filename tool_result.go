package semel

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/semelhq/semel/tool"
)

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

func encodeValue(value any) (text json.RawMessage, err error) {
	defer panicAsError(&err)
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	err = encoder.Encode(value)
	return bytes.TrimSpace(out.Bytes()), err
}

// panicAsError keeps only the type of a panic's value, which may hold a secret.
func panicAsError(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("the tool's own code panicked with a %T", cause)
	}
}
