package config

import (
	"bytes"
	"encoding/json"
	"strconv"
)

// A jsonReader reads a document that is known to be valid.
type jsonReader struct {
	*loader
	text    []byte
	decoder *json.Decoder
	offset  int64
	line    int
}

func (r *jsonReader) token() json.Token {
	token, _ := r.decoder.Token()
	end := r.decoder.InputOffset()
	r.line += bytes.Count(r.text[r.offset:end], []byte("\n"))
	r.offset = end
	return token
}

func (r *jsonReader) node() *node {
	token := r.token()
	n := &node{line: r.line}
	switch t := token.(type) {
	case string:
		n.kind, n.text = stringKind, t
	case json.Number:
		n.kind, n.text = numberKind, string(t)
	case bool:
		n.kind, n.text = boolKind, strconv.FormatBool(t)
	case json.Delim:
		if t == '[' {
			n.kind = listKind
			for r.decoder.More() {
				n.items = append(n.items, r.node())
			}
		} else {
			n.kind = mapKind
			lines := map[string]int{}
			for r.decoder.More() {
				key, _ := r.token().(string)
				line := r.line
				r.add(n, lines, entry{key, line, r.node()})
			}
		}
		r.token()
	}
	return n
}
