// Package exportfile owns the reading of a provider's export, as CSV or JSON Lines, into rows to reconcile.
package exportfile

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/semelhq/semel/internal/core/wire"
)

// AnyValue, as the value of a [Condition], holds for every row.
const AnyValue = "*"

// A Condition asks that a column have a value, in any letter case.
type Condition struct{ Column, Value string }

// A Selection says what to read. Of the three columns, those that are empty are not read.
type Selection struct {
	Key, ID, Reference string
	// Where keeps the rows that meet, for each column that it names, one of the conditions on that column.
	Where []Condition
}

func (s Selection) columns() []string {
	columns := []string{s.Key, s.ID, s.Reference}
	for _, condition := range s.Where {
		columns = append(columns, condition.Column)
	}
	return slices.DeleteFunc(columns, func(column string) bool { return column == "" })
}

// An Export is what a file says.
type Export struct {
	Rows []wire.ExportRow
	// LeftOut counts the rows that did not meet the conditions.
	LeftOut int
	// Unwanted are the values for which they were left out. A person can tell from them that a condition is too narrow.
	Unwanted []Status
	// Unchecked are the columns which suggest that some rows are not effects, and which no condition names.
	Unchecked []Status
}

// A record is one row of a file. Its cells have no padding.
type record struct {
	line         int
	names, cells []string
}

// Read reads text that package textfile has decoded.
func Read(text []byte, selection Selection) (*Export, error) {
	r := &reader{Selection: selection, export: &Export{Rows: []wire.ExportRow{}}}
	var err error
	switch start := bytes.TrimSpace(text); {
	case len(start) == 0:
		err = errors.New("it is empty; export it again")
	case start[0] == '[' && json.Valid(start):
		err = errors.New("it is one JSON array; put each record on a line of its own, as `jq -c '.[]'` does")
	case start[0] == '{':
		err = readJSONLines(text, selection.columns(), r.add)
	default:
		err = readCSV(text, selection.columns(), r.add)
	}
	r.export.Unchecked = r.statuses.unchecked(selection.Where)
	r.export.Unwanted = r.unwanted.columns
	return r.export, err
}

type reader struct {
	Selection
	export   *Export
	statuses statuses
	unwanted statuses
}

var (
	// A spreadsheet shows a long number in this form, and saves what it shows.
	roundedNumber = regexp.MustCompile(`^\d+([.,]\d+[Ee]\+?|[Ee]\+)\d+$`)
	// Exports write these for a value that is missing.
	placeholders = []string{"null", "none", "nan", "n/a", "#n/a", "na", "-", `\n`}
)

func (r *reader) add(row record) error {
	cells := map[string]string{}
	for _, column := range r.columns() {
		at, err := findColumn(row.names, column)
		if err != nil {
			return fmt.Errorf("line %d: %w", row.line, err)
		}
		if at >= 0 {
			cells[column] = row.cells[at]
		}
	}
	r.statuses.add(row)
	if column := r.unmetColumn(cells); column != "" {
		r.unwanted.addValue(column, strings.ToLower(cells[column]))
		r.export.LeftOut++
		return nil
	}
	for _, column := range []string{r.Key, r.ID, r.Reference} {
		if roundedNumber.MatchString(cells[column]) {
			return fmt.Errorf("line %d: %q has %.40q, a number whose digits a spreadsheet has rounded away; use the file as the provider gave it, or import that column as text",
				row.line, column, cells[column])
		}
		if slices.Contains(placeholders, strings.ToLower(cells[column])) {
			cells[column] = ""
		}
	}
	if len(r.export.Rows) == wire.MaxReconcileRows {
		return fmt.Errorf("it has more than %d rows to reconcile; export a shorter period", wire.MaxReconcileRows)
	}
	r.export.Rows = append(r.export.Rows, wire.ExportRow{Line: row.line, Key: cells[r.Key], ID: cells[r.ID], Reference: cells[r.Reference]})
	return nil
}

// unmetColumn is the first column on which a row meets none of the conditions, or "" if the row is kept.
func (r *reader) unmetColumn(cells map[string]string) string {
	met := map[string]bool{}
	for _, c := range r.Where {
		column := fold(c.Column)
		met[column] = met[column] || c.Value == AnyValue || strings.EqualFold(cells[c.Column], c.Value)
	}
	for _, c := range r.Where {
		if !met[fold(c.Column)] {
			return c.Column
		}
	}
	return ""
}

// findColumn gives a column's place, or -1. A name that is spelled exactly so goes before one that only folds to the same.
func findColumn(names []string, column string) (int, error) {
	var exact, folded []int
	want := fold(column)
	for i, name := range names {
		if name == column {
			exact = append(exact, i)
		} else if len(exact) == 0 && fold(name) == want {
			folded = append(folded, i)
		}
	}
	found := exact
	if len(exact) == 0 {
		found = folded
	}
	switch len(found) {
	case 0:
		return -1, nil
	case 1:
		return found[0], nil
	}
	return -1, fmt.Errorf("%d columns are called %q; rename all but one", len(found), column)
}

// fold takes no account of letter case, spaces, underscores and hyphens.
func fold(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || r == '_' || r == '-' {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}

// trim also takes off the invisible characters that pasted text brings along.
func trim(cell string) string {
	return strings.TrimFunc(cell, func(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) })
}

// quoteSome lists the first few of a file's names or values for a message.
func quoteSome(texts []string) string {
	const most = 20
	var quoted []string
	for _, text := range texts[:min(len(texts), most)] {
		quoted = append(quoted, fmt.Sprintf("%.60q", text))
	}
	if len(texts) > most {
		quoted = append(quoted, "…")
	}
	return cmp.Or(strings.Join(quoted, ", "), "nothing")
}
