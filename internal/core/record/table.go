package record

import (
	"encoding/json"
	"slices"
)

// indexFrom is the size at which a table gets an index. A step writes a few records, and a search of those costs less than a map.
const indexFrom = 8

// A Table has the latest version of some records of one kind, in the order in
// which they were first put. The zero value is empty.
type Table[R interface{ name() string }] struct {
	rows  []R
	index map[string]int
}

func (t *Table[R]) find(name string) (at int, found bool) {
	if t.index != nil {
		at, found = t.index[name]
		return at, found
	}
	at = slices.IndexFunc(t.rows, func(row R) bool { return row.name() == name })
	return at, at >= 0
}

// Get returns the record with this id or name, or nil.
func (t *Table[R]) Get(name string) (row R) {
	if at, found := t.find(name); found {
		return t.rows[at]
	}
	return row
}

// All lists the records. The caller must not change the list.
func (t *Table[R]) All() []R { return t.rows }

// Put adds records, each in the place of its earlier version if there is one.
func (t *Table[R]) Put(rows ...R) {
	for _, row := range rows {
		if at, found := t.find(row.name()); found {
			t.rows[at] = row
			continue
		}
		t.rows = append(t.rows, row)
		t.indexRows(len(t.rows) - 1)
	}
}

// Delete removes a record, if it is there.
func (t *Table[R]) Delete(name string) {
	if at, found := t.find(name); found {
		t.rows = slices.Delete(t.rows, at, at+1)
		delete(t.index, name)
		t.indexRows(at)
	}
}

// indexRows brings the index up to date, given the first row that has moved or is new.
func (t *Table[R]) indexRows(from int) {
	if t.index == nil {
		if len(t.rows) <= indexFrom {
			return
		}
		t.index = make(map[string]int, 4*indexFrom)
		from = 0
	}
	for at := from; at < len(t.rows); at++ {
		t.index[t.rows[at].name()] = at
	}
}

// MarshalJSON writes the records as a list.
func (t *Table[R]) MarshalJSON() ([]byte, error) { return json.Marshal(t.rows) }

// UnmarshalJSON reads such a list.
func (t *Table[R]) UnmarshalJSON(data []byte) error {
	var rows []R
	err := json.Unmarshal(data, &rows)
	t.Put(rows...)
	return err
}
