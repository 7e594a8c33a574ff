package exportfile

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
)

const (
	// maxTitleLines bounds the search for the header, and maxHeaderBytes the header itself.
	maxTitleLines  = 50
	maxHeaderBytes = 64 << 10
	separators     = ",;\t|"
)

// A header is a row that may name the columns.
type header struct {
	names     []string
	separator rune
	// offset and linesAbove say where it begins.
	offset, linesAbove int
	// missing are the wanted columns that it lacks.
	missing []string
}

func newCSVReader(text []byte, separator rune) *csv.Reader {
	r := csv.NewReader(bytes.NewReader(text))
	r.Comma, r.FieldsPerRecord = separator, -1
	r.TrimLeadingSpace = separator != '\t' // It would take the tab after an empty cell for padding.
	return r
}

// readCells gives a row's cells with no padding, and how many there are up to the last that is not blank.
func readCells(r *csv.Reader) (cells []string, width int, err error) {
	cells, err = r.Read()
	for i := range cells {
		cells[i] = trim(cells[i])
		if cells[i] != "" {
			width = i + 1
		}
	}
	return cells, width, err
}

// findHeader takes the row that has the most of the wanted columns, and of those the first of the widest.
func findHeader(text []byte, columns []string) (header, error) {
	best := header{missing: columns}
	var offset, linesAbove int
	for line := range bytes.Lines(text) {
		for _, separator := range separators {
			cells, width, err := readCells(newCSVReader(text[offset:min(len(text), offset+maxHeaderBytes)], separator))
			if err != nil {
				continue
			}
			h := header{names: cells[:width], separator: separator, offset: offset, linesAbove: linesAbove}
			h.missing = missingColumns(h.names, columns)
			if len(h.missing) < len(best.missing) || len(h.missing) == len(best.missing) && width > len(best.names) {
				best = h
			}
		}
		offset += len(line)
		linesAbove++
		if linesAbove > maxTitleLines {
			break
		}
	}
	if len(best.missing) > 0 {
		return best, fmt.Errorf("no header in its first %d lines has the column %q; the likeliest has %s. Name one of those, or save the file as CSV with a header",
			maxTitleLines, best.missing[0], quoteSome(best.names))
	}
	return best, nil
}

func missingColumns(names, columns []string) []string {
	return slices.DeleteFunc(slices.Clone(columns), func(column string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return fold(name) == fold(column) })
	})
}

func readCSV(text []byte, columns []string, add func(record) error) error {
	h, err := findHeader(text, columns)
	if err != nil {
		return err
	}
	r := newCSVReader(text[h.offset:], h.separator)
	var headerCells int
	for {
		cells, width, err := readCells(r)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if broken, ok := errors.AsType[*csv.ParseError](err); ok {
			return fmt.Errorf("line %d: %w; put that cell in quotes, and double each quote inside it", h.linesAbove+broken.StartLine, broken.Err)
		}
		if err != nil {
			return err
		}
		line, _ := r.FieldPos(0)
		line += h.linesAbove
		switch {
		case width == 0:
		case slices.Equal(cells[:width], h.names): // Exports that were joined have it more than once.
			headerCells = len(cells)
		case width > headerCells || len(cells) < len(h.names):
			// Its cells may have shifted, or the last may have been cut short, and then be another intent's id.
			return fmt.Errorf("line %d does not have the header's %d cells, but %d; delete it if it is a total or a remark, and otherwise export the file again",
				line, len(h.names), len(cells))
		default:
			if err := add(record{line: line, names: h.names, cells: cells}); err != nil {
				return err
			}
		}
	}
}
