package console

import (
	"fmt"
	"html/template"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/semelhq/semel/internal/text/terminal"
)

// maxMarks bounds how much one text can swell. Past it, hidden characters are still spelled out, but not highlighted.
const maxMarks = 1000

// unseen reports whether a character steers text, takes no room, or passes for a plain space.
func unseen(r rune) bool {
	const blankBraille = '\u2800'
	return terminal.Hidden(r) || r >= utf8.RuneSelf && (unicode.Is(unicode.Zs, r) || r == blankBraille)
}

// marked is how any text that Semel did not write enters a page: escaped, with
// each unseen character spelled out, and unable to reorder what is around it.
func marked(text any) template.HTML { return mark(fmt.Sprint(text), "\n\t") }

// markedLine is [marked] for a name, in which a line break could pass for the page's own.
func markedLine(text any) template.HTML { return mark(fmt.Sprint(text), "") }

func mark(text, keep string) template.HTML {
	spelled := func(r rune) bool { return unseen(r) && !strings.ContainsRune(keep, r) }
	var out strings.Builder
	out.WriteString("<bdi>")
	text = strings.ToValidUTF8(text, "\uFFFD")
	for marks := 0; text != ""; marks++ {
		var seen, hidden string
		seen, text = splitAt(text, spelled)
		hidden, text = splitAt(text, func(r rune) bool { return !spelled(r) })
		out.WriteString(template.HTMLEscapeString(seen))
		if hidden == "" {
			continue
		}
		if marks < maxMarks {
			out.WriteString(`<mark title="Hidden characters">`)
		}
		for _, r := range hidden {
			fmt.Fprintf(&out, "[U+%04X]", r)
		}
		if marks < maxMarks {
			out.WriteString("</mark>")
		}
	}
	out.WriteString("</bdi>")
	return template.HTML(out.String())
}

func splitAt(text string, first func(rune) bool) (before, rest string) {
	if at := strings.IndexFunc(text, first); at >= 0 {
		return text[:at], text[at:]
	}
	return text, ""
}

// cut takes the text last, for a pipeline.
func cut(most int, text string) string {
	return terminal.Cut(text[:min(len(text), (most+1)*utf8.UTFMax)], most)
}

// sentence gives a message its full stop, and its capital unless it begins with a name.
func sentence(message string) string {
	switch first, _, _ := strings.Cut(message, " "); first {
	case "":
		return ""
	case "a", "an", "the", "it", "its", "there", "this", "only", "no", "every", "attempt", "pausing", "another":
		message = strings.ToUpper(message[:1]) + message[1:]
	}
	return strings.TrimSuffix(message, ".") + "."
}
