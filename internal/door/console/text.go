package console

import (
	"fmt"
	"html/template"
	"regexp"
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

// pictograph is one picture, with its skin tone or the selector that says how to draw it.
const pictograph = `[\x{A9}\x{AE}\x{203C}\x{2049}\x{2122}\x{2139}\x{2194}-\x{21AA}\x{231A}-\x{23FF}\x{24C2}\x{25AA}-\x{27BF}\x{2934}\x{2935}` +
	`\x{2B05}-\x{2B55}\x{3030}\x{303D}\x{3297}\x{3299}\x{1F000}-\x{1FAFF}][\x{FE0E}\x{FE0F}\x{1F3FB}-\x{1F3FF}]?`

// emoji matches up to four joined pictographs, a keycap, or the flag of England, Scotland or Wales. Those
// flags are spelled with tag characters, and any other run of such characters could carry a hidden text.
var emoji = regexp.MustCompile(`\x{1F3F4}\x{E0067}\x{E0062}(?:\x{E0065}\x{E006E}\x{E0067}|\x{E0073}\x{E0063}\x{E0074}|\x{E0077}\x{E006C}\x{E0073})\x{E007F}|` +
	pictograph + `(?:\x{200D}` + pictograph + `){0,3}|[0-9#*]\x{FE0F}\x{20E3}`)

// marked is how prose that Semel did not write enters a page: escaped, with each unseen character
// spelled out, and unable to reorder what is around it. Line breaks and the parts of an emoji are left as they are.
func marked(prose any) template.HTML {
	var m marker
	text, done := strings.ReplaceAll(fmt.Sprint(prose), "\r\n", "\n"), 0
	for _, found := range emoji.FindAllStringIndex(text, -1) {
		m.write(text[done:found[0]], "\n\t")
		m.out.WriteString(text[found[0]:found[1]]) // It holds no character of HTML's.
		done = found[1]
	}
	m.write(text[done:], "\n\t")
	// A summary quotes JSON with no spaces. On a narrow screen that must break between its members, and not inside an amount.
	return isolated(strings.ReplaceAll(m.out.String(), ",&#34;", ",<wbr>&#34;"))
}

// markedValue is [marked] for an argument or a result, in which every character counts.
func markedValue(text any) template.HTML { return mark(fmt.Sprint(text), "\n\t") }

// markedLine is [markedValue] for a name, in which a line break could pass for the page's own.
func markedLine(text any) template.HTML { return mark(fmt.Sprint(text), "") }

func mark(text, keep string) template.HTML {
	var m marker
	m.write(text, keep)
	return isolated(m.out.String())
}

// A marker collects one text as HTML.
type marker struct {
	out   strings.Builder
	marks int
}

// write escapes a text, and spells out its unseen characters but for those to keep.
func (m *marker) write(text, keep string) {
	spelled := func(r rune) bool { return unseen(r) && !strings.ContainsRune(keep, r) }
	text = strings.ToValidUTF8(text, "\uFFFD")
	for text != "" {
		var seen, hidden string
		seen, text = splitAt(text, spelled)
		hidden, text = splitAt(text, func(r rune) bool { return !spelled(r) })
		m.out.WriteString(template.HTMLEscapeString(seen))
		if hidden == "" {
			continue
		}
		m.marks++
		if m.marks <= maxMarks {
			m.out.WriteString(`<mark title="Hidden characters">`)
		}
		for _, r := range hidden {
			fmt.Fprintf(&m.out, "[U+%04X]", r)
		}
		if m.marks <= maxMarks {
			m.out.WriteString("</mark>")
		}
	}
}

func isolated(html string) template.HTML { return template.HTML("<bdi>" + html + "</bdi>") }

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
	case "a", "an", "the", "it", "its", "there", "this", "only", "no", "every", "attempt", "pausing", "another", "you", "nothing", "stopping", "accepting":
		message = strings.ToUpper(message[:1]) + message[1:]
	}
	return strings.TrimSuffix(message, ".") + "."
}
