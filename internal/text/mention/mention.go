// Package mention finds a value in JSON, URLs and prose, however they escape it.
package mention

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf16"
)

// maxRuns bounds what a search in SQL tests for each row.
const maxRuns = 8

var plainRun = regexp.MustCompile(`[A-Za-z0-9]+`)

// A Finder looks for one value. It heeds case, except in a mail address.
type Finder struct {
	runs    []string
	pattern *regexp.Regexp
}

// Of returns the finder of a value, which must be UTF-8 and not empty.
func Of(value string) *Finder {
	// A value does not count inside a longer word, so "cus_1" is not in "cus_12". An escape before it is no part of a word.
	const edge, escape = `[^A-Za-z0-9]`, `\\[bfnrt]|\\u[[:xdigit:]]{4}|%[[:xdigit:]]{2}`
	before, after := `(?:^|`+edge+`|`+escape+`)`, `(?:$|`+edge+`)`
	if strings.Contains(value, "@") { // A dot joins the words of an address.
		before, after = `(?i)(?:^|[^A-Za-z0-9.]|`+escape+`)\.*`, `\.*(?:$|[^A-Za-z0-9.])`
	}
	var spelled strings.Builder
	for _, r := range value {
		spelled.WriteString(spellings(r))
	}
	f := &Finder{pattern: regexp.MustCompile(before + spelled.String() + after)}
	for _, run := range plainRun.FindAllString(value, maxRuns) {
		f.runs = append(f.runs, strings.ToLower(run))
	}
	return f
}

// spellings is a pattern for one character: as it is, as JSON escapes it at any depth, and as a URL does.
func spellings(r rune) string {
	if plainRun.MatchString(string(r)) {
		return string(r)
	}
	var inJSON, inURL string
	for _, unit := range utf16.AppendRune(nil, r) {
		inJSON += fmt.Sprintf(`\\+u%04x`, unit)
	}
	for _, b := range []byte(string(r)) {
		inURL += fmt.Sprintf(`%%%02x`, b)
	}
	short := map[rune]string{' ': `|\+`, '\n': `|\\+n`, '\r': `|\\+r`, '\t': `|\\+t`}[r]
	return fmt.Sprintf(`(?:\\*\x{%x}|(?i:%s|%s)%s)`, r, inJSON, inURL, short)
}

// Runs are parts of the value that every spelling of it has, in lower case. A text that lacks one needs no closer look.
func (f *Finder) Runs() []string { return f.runs }

// In reports whether any of the texts mentions the value.
func (f *Finder) In(texts ...[]byte) bool {
	for _, text := range texts {
		if f.hasRuns(bytes.ToLower(text)) && f.pattern.Match(text) {
			return true
		}
	}
	return false
}

func (f *Finder) hasRuns(text []byte) bool {
	for _, run := range f.runs {
		if !bytes.Contains(text, []byte(run)) {
			return false
		}
	}
	return true
}
