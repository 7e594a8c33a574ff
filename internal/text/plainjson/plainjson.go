// Package plainjson handles JSON that is not meant for a web page.
package plainjson

import (
	"bytes"
	"encoding/json"
)

// Marshal is [json.Marshal], except that it leaves <, > and & as they are.
// Their escapes are six times as long, and could take a value past its bound.
func Marshal(value any) ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return bytes.TrimSpace(out.Bytes()), err
}
