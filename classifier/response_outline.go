package classifier

import (
	"bytes"
	"encoding/json"
)

const (
	// minOutlined is the least JSON that is split into parts. Less is quicker to decode whole.
	minOutlined = 32 << 10
	// maxOutlineDepth bounds how often a byte is scanned, since each split scans all that it splits.
	maxOutlineDepth = 4
	// An outline calls BeforeDecode once it has made this many parts, or decoded this many bytes.
	maxFreeParts = 256
	maxFreeBytes = 2 << 10
)

// An outline counts what has been made of one body.
type outline struct {
	response     *Response
	parts, bytes int
	root         any
}

// A Part is a value within a large body, which is decoded when it is first needed.
type Part struct {
	outline *outline
	text    []byte
	depth   int
	value   any
}

// Outline is [Response.JSON], except that in a large body any member or item may be a [*Part].
// Reading one field of a reply then costs neither the time nor the memory of decoding the rest.
func (r *Response) Outline() (any, error) {
	if r.outline != nil {
		return r.outline.root, nil
	}
	if r.decoded || len(r.Body) < minOutlined {
		return r.JSON()
	}
	text, err := r.Text()
	text = bytes.TrimSpace(text)
	if err != nil || !json.Valid(text) {
		return r.JSON()
	}
	r.outline = &outline{response: r}
	r.outline.root = (&Part{outline: r.outline, text: text}).Value()
	return r.outline.root, nil
}

// Value decodes the part. Its own members or items may be parts again.
func (p *Part) Value() any {
	if p.text == nil {
		return p.value
	}
	splits := len(p.text) >= minOutlined && p.depth < maxOutlineDepth
	switch {
	case splits && p.text[0] == '{':
		p.value = p.members()
	case splits && p.text[0] == '[':
		p.value = p.items()
	default:
		p.value = p.outline.decode(p.text)
	}
	p.text = nil
	return p.value
}

func (p *Part) members() map[string]any {
	members := map[string]any{}
	for rest := p.text[1:]; ; {
		var key, value []byte
		key, rest = cutValue(rest)
		if len(key) == 0 {
			return members
		}
		value, rest = cutValue(rest)
		name, _ := p.outline.decode(key).(string)
		members[name] = p.child(value)
	}
}

func (p *Part) items() []any {
	items := []any{}
	for rest := p.text[1:]; ; {
		var item []byte
		item, rest = cutValue(rest)
		if len(item) == 0 {
			return items
		}
		items = append(items, p.child(item))
	}
}

func (p *Part) child(text []byte) *Part {
	p.outline.count(1, 0)
	return &Part{outline: p.outline, text: text, depth: p.depth + 1}
}

func (o *outline) count(parts, bytes int) {
	o.parts += parts
	o.bytes += bytes
	if o.parts > maxFreeParts || o.bytes > maxFreeBytes {
		o.response.announceDecode()
	}
}

func (o *outline) decode(text []byte) (value any) {
	o.count(0, len(text))
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	_ = decoder.Decode(&value) // The whole body is valid.
	return value
}

// cutValue takes the next key or value from the inside of a valid object or array, and the punctuation after it. Past the last it gives none.
func cutValue(text []byte) (value, rest []byte) {
	depth, quoted := 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '{', c == '[':
			depth++
		case depth > 0 && (c == '}' || c == ']'):
			depth--
		case depth == 0 && (c == ',' || c == ':' || c == '}' || c == ']'):
			return bytes.TrimSpace(text[:i]), text[i+1:]
		}
	}
	return nil, nil
}
