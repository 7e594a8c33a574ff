package reply

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/internal/driver/expr"
)

const (
	maxDetail = 1000
	maxNote   = 300
	maxCode   = 64
)

var (
	codePaths    = [][]string{{"error", "code"}, {"error", "type"}, {"code"}, {"error"}}
	messagePaths = [][]string{{"error", "message"}, {"message"}, {"error_description"}, {"detail"}, {"error"}}
)

// Detail makes any text fit for [tool.Reply.Detail]: one line of valid UTF-8, bounded, with no secret.
func (r *Reader) Detail(text string) string { return r.line(text, maxDetail) }

// line scrubs before it cuts, so that no half of a secret is left.
func (r *Reader) line(text string, most int) string {
	text = r.Secrets.Scrub(text)
	var out strings.Builder
	count, space := 0, false
	for _, c := range text {
		if unicode.IsSpace(c) || unicode.IsControl(c) || unicode.Is(unicode.Bidi_Control, c) {
			space = count > 0
			continue
		}
		if space {
			out.WriteByte(' ')
			count, space = count+1, false
		}
		out.WriteRune(c)
		count++
		if count > most {
			return string([]rune(out.String())[:most-1]) + "…"
		}
	}
	return out.String()
}

// detail is the status, Semel's own note if it has one, and the provider's words.
func (r *Reader) detail(response *classifier.Response, note string) string {
	text := fmt.Sprintf("status %d", response.Status)
	if response.Status == 0 {
		text = "its event"
	}
	if note == "" && response.Undecodable != nil {
		note = response.Undecodable.Error()
	}
	if note == "" && response.Partial {
		note = "the body was not read to its end"
	}
	if note != "" {
		text += " (" + r.line(note, maxNote) + ")"
	}
	if words := r.words(response); words != "" {
		text += ": " + words
	}
	return r.Detail(text)
}

// words is the provider's message where that is all that it said, and otherwise
// the whole body, since the field at fault is often named beside the message.
func (r *Reader) words(response *classifier.Response) string {
	body, err := response.JSON()
	if err != nil {
		text, _ := r.scrubText(response.Body, response.Partial)
		return strings.TrimSpace(string(text))
	}
	message := first(body, messagePaths, func(text string) bool { return text != "" })
	switch count := leaves(body); {
	case count == 0:
		return ""
	case count == 1 && message != "":
		return message
	}
	whole, _ := r.Secrets.ScrubJSON(expr.AppendJSON(nil, body))
	if message != "" && utf8.RuneCount(whole) > maxDetail-maxNote {
		return message + " " + string(whole)
	}
	return string(whole)
}

func (r *Reader) code(response *classifier.Response) string {
	body, _ := response.JSON() // an unreadable body has no code
	return first(body, codePaths, func(text string) bool {
		return text != "" && isName(text, maxCode) && !r.Secrets.Holds(text)
	})
}

// first gives the first string or number at one of the paths that will do.
func first(body any, paths [][]string, willDo func(string) bool) string {
	for _, path := range paths {
		value := body
		for _, name := range path {
			object, _ := value.(map[string]any)
			value = object[name]
		}
		if _, isBool := value.(bool); !isBool {
			if text, ok := expr.Scalar(value); ok && willDo(text) {
				return text
			}
		}
	}
	return ""
}

func leaves(value any) (count int) {
	switch v := value.(type) {
	case map[string]any:
		for _, member := range v {
			count += leaves(member)
		}
	case []any:
		for _, item := range v {
			count += leaves(item)
		}
	default:
		return 1
	}
	return count
}
