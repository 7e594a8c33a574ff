package terminal

import (
	"strings"

	"github.com/rivo/uniseg"
)

// A Table is rows of cells. A cell is a [Styled], or anything that prints.
type Table struct {
	// Header may be nil, as for labels with their values.
	Header []string
	Indent int
	rows   [][]any
}

// Row adds a row.
func (t *Table) Row(cells ...any) { t.rows = append(t.rows, cells) }

// Field adds a label and its value, unless the value prints as nothing.
func (t *Table) Field(label string, value any) {
	if plain(value) != "" {
		t.Row(Dim.Of(label), value)
	}
}

// Table writes a table with its columns in line.
func (s *Screen) Table(t *Table) {
	rows := t.rows
	if t.Header != nil {
		var header []any
		for _, name := range t.Header {
			header = append(header, Bold.Of(name))
		}
		rows = append([][]any{header}, rows...)
	}
	widths := map[int]int{}
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], uniseg.StringWidth(plain(cell)))
		}
	}
	var out strings.Builder
	for _, row := range rows {
		line := strings.Repeat(" ", t.Indent)
		for i, cell := range row {
			line += s.render(cell)
			if i < len(row)-1 {
				line += strings.Repeat(" ", widths[i]-uniseg.StringWidth(plain(cell))+2)
			}
		}
		out.WriteString(strings.TrimRight(line, " ") + "\n")
	}
	s.write(out.String())
}
