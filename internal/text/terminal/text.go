// Package terminal owns what a person sees: text made safe, tables, colour,
// progress and confirmation.
package terminal

import (
	"fmt"
	"io"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// Hidden reports whether a character can steer a terminal, reorder text, or take no room.
func Hidden(r rune) bool {
	if r < utf8.RuneSelf {
		return r < ' ' || r == 0x7f
	}
	return !unicode.IsGraphic(r) || unicode.In(r, unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector)
}

// escape spells hidden characters as JSON does, so that it can be applied to
// encoded JSON without changing a value. Those in keep stay as they are.
func escape(text, keep string) string {
	var out strings.Builder
	for _, r := range text { // a byte that is not UTF-8 comes as U+FFFD
		switch {
		case !Hidden(r) || strings.ContainsRune(keep, r):
			out.WriteRune(r)
		case r == '\n':
			out.WriteString(`\n`)
		case r == '\t':
			out.WriteString(`\t`)
		default:
			for _, unit := range utf16.AppendRune(nil, r) {
				fmt.Fprintf(&out, `\u%04x`, unit)
			}
		}
	}
	return out.String()
}

// Line makes text safe to show, and keeps it on one line so that it cannot pass for other output.
func Line(text string) string { return escape(text, "") }

// Lines is [Line] for text whose line breaks and tabs are meant.
func Lines(text string) string { return escape(text, "\n\t") }

// Cut shortens text to at most that many characters.
func Cut(text string, most int) string {
	if runes := []rune(text); len(runes) > most {
		return string(runes[:most-1]) + "…"
	}
	return text
}

// Safe passes each write through [Lines]. A write must hold whole characters.
func Safe(w io.Writer) io.Writer { return safeWriter{w} }

type safeWriter struct{ w io.Writer }

func (s safeWriter) Write(p []byte) (int, error) {
	if _, err := io.WriteString(s.w, Lines(string(p))); err != nil {
		return 0, err
	}
	return len(p), nil
}

// Count writes a number with its noun, which takes an s unless there is one.
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
