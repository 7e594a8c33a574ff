package reply

import (
	"bytes"
	"encoding/json"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/internal/driver/expr"
	"github.com/semelhq/semel/tool"
)

const (
	maxReference = 200
	// maxDepth keeps a result readable by JSON parsers once it is inside a view and an event.
	maxDepth = 200
)

// reference is empty unless it can be stored, shown and sent on exactly as the provider gave it.
func (r *Reader) reference(from *expr.Expr, vars *expr.Vars) string {
	if from == nil {
		return ""
	}
	text, _, err := from.Text(vars)
	if err != nil || !isName(text, maxReference) || r.Secrets.Holds(text) {
		return ""
	}
	return text
}

func isName(text string, most int) bool {
	return utf8.RuneCountInString(text) <= most &&
		!strings.ContainsFunc(text, func(c rune) bool { return unicode.IsControl(c) || c == utf8.RuneError })
}

// outcome has no result if the expression cannot be evaluated. The success stands all the same.
func (r *Reader) outcome(from *expr.Expr, vars *expr.Vars) tool.Outcome {
	if from == nil {
		return r.bodyOutcome(vars.Response)
	}
	value, present, err := from.Eval(vars)
	if err != nil || !present {
		return tool.Outcome{}
	}
	return r.jsonOutcome(expr.AppendJSON(nil, value))
}

func (r *Reader) bodyOutcome(response *classifier.Response) tool.Outcome {
	body := bytes.TrimPrefix(response.Body, []byte("\ufeff"))
	document := bytes.TrimSpace(body)
	switch {
	case len(document) == 0:
		return tool.Outcome{}
	case !response.Partial && utf8.Valid(document) && json.Valid(document):
		return r.jsonOutcome(document)
	}
	text, scrubbed := r.scrubText(body, response.Partial)
	outcome := textOutcome(text, scrubbed)
	outcome.Truncated = outcome.Truncated || response.Partial
	return outcome
}

// scrubText takes a body that is not JSON, or not quite.
func (r *Reader) scrubText(body []byte, partial bool) ([]byte, bool) {
	if partial {
		return r.Secrets.ScrubBroken(body)
	}
	if json.Valid(body) { // but for its encoding, so its escapes can still be read
		return r.Secrets.ScrubJSON(body)
	}
	return r.Secrets.ScrubBytes(body)
}

func (r *Reader) jsonOutcome(document []byte) tool.Outcome {
	document, scrubbed := r.Secrets.ScrubJSON(document)
	if len(document) > tool.MaxResult || tooDeep(document) {
		return textOutcome(document, scrubbed)
	}
	return tool.Outcome{Result: detach(document), Scrubbed: scrubbed}
}

// textOutcome makes a JSON string of as much of a scrubbed text as fits, escapes included.
func textOutcome(text []byte, scrubbed bool) tool.Outcome {
	quoted := expr.AppendJSON(nil, string(text[:min(len(text), tool.MaxResult+utf8.UTFMax)]))
	if len(quoted) <= tool.MaxResult {
		return tool.Outcome{Result: quoted, Scrubbed: scrubbed}
	}
	end := len(`"`)
	for {
		_, size := utf8.DecodeRune(quoted[end:])
		if quoted[end] == '\\' {
			size = len(`\n`)
			if quoted[end+1] == 'u' {
				size = len(`\u0000`)
			}
		}
		if end+size >= tool.MaxResult {
			return tool.Outcome{Result: append(quoted[:end:end], '"'), Truncated: true, Scrubbed: scrubbed}
		}
		end += size
	}
}

func tooDeep(document []byte) bool {
	if len(document) <= 2*maxDepth {
		return false
	}
	depth, quoted := 0, false
	for i := 0; i < len(document) && depth <= maxDepth; i++ {
		switch c := document[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '[', c == '{':
			depth++
		case c == ']', c == '}':
			depth--
		}
	}
	return depth > maxDepth
}
