// Package spreadsheet makes text safe for a cell of a CSV file.
package spreadsheet

import (
	"regexp"

	"github.com/semelhq/semel/internal/text/terminal"
)

// maxCell keeps a cell within Excel's 32,767 units of UTF-16, even if each character takes two. Excel spills the rest into other cells.
const maxCell = 16_000

var (
	// beginsAsText lists the beginnings that no spreadsheet takes for a formula or a number. The last is that of a UUID or a hash.
	beginsAsText = regexp.MustCompile(`^(\pL|[{\[]|[0-9a-f]{8}(-[0-9a-f]{4}){3}-|[0-9]+[a-df-zA-DF-Z]\w{16})`)
	// wordForValue matches what begins with a letter, and is still read as a truth value or a date.
	wordForValue = regexp.MustCompile(`(?i)^((true|false)\s*$|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[-/., ]*[0-9][-/.,: 0-9]*$)`)
	// formulaAfterSemicolon begins a cell of its own where the locale separates cells with semicolons.
	formulaAfterSemicolon = regexp.MustCompile(`;([\s\pZ"]*[-=+@＝＋－＠])`)
)

// Text gives the cell that a spreadsheet shows as this text, with an apostrophe before
// whatever it could take for a formula, a number or a date. Line breaks and hidden characters are escaped.
func Text(text string) string {
	cell := formulaAfterSemicolon.ReplaceAllString(terminal.Line(text), ";'$1")
	cell = terminal.Cut(cell, maxCell)
	if cell == "" || beginsAsText.MatchString(cell) && !wordForValue.MatchString(cell) {
		return cell
	}
	return "'" + cell
}
