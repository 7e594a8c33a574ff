package exportfile

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// These bound what is remembered of a file's statuses. A few are enough to refuse it.
const (
	maxStatusColumns = 100
	maxStatusValues  = 8
)

var (
	statusName = regexp.MustCompile(`(status|state|outcome)(code)?$|(^|\.)(result|paid|success|succeeded|failed|cancell?ed)$`)
	// A column with one value throughout is suspect only if that is of this kind.
	notDone = regexp.MustCompile(`fail|cancel|pending|declin|reject|denied|error|void|revers|return|bounc|expire|processing|queued|draft|requires|incomplete|unpaid|undeliver`)
)

// A Status is a column that may say whether a row took effect, with its first few values in lower case.
type Status struct {
	Column string
	Values []string
}

func (s Status) String() string {
	return fmt.Sprintf("the column %.60q has %s", s.Column, quoteSome(s.Values))
}

type statuses struct {
	columns []Status
	// names are the last row's, and places are where its statuses were. Most rows have the same names as the last.
	names  []string
	places []int
}

func (s *statuses) add(row record) {
	if !slices.Equal(s.names, row.names) {
		s.names, s.places = row.names, nil
		for i, name := range row.names {
			if statusName.MatchString(fold(name)) {
				s.places = append(s.places, i)
			}
		}
	}
	for _, i := range s.places {
		s.addValue(row.names[i], strings.ToLower(row.cells[i]))
	}
}

func (s *statuses) addValue(column, value string) {
	at := slices.IndexFunc(s.columns, func(known Status) bool { return known.Column == column })
	switch {
	case at < 0 && len(s.columns) < maxStatusColumns:
		s.columns = append(s.columns, Status{column, []string{value}})
	case at >= 0 && len(s.columns[at].Values) < maxStatusValues && !slices.Contains(s.columns[at].Values, value):
		s.columns[at].Values = append(s.columns[at].Values, value)
	}
}

func (s *statuses) unchecked(where []Condition) (found []Status) {
	for _, status := range s.columns {
		isNamed := slices.ContainsFunc(where, func(c Condition) bool { return fold(c.Column) == fold(status.Column) })
		if !isNamed && (len(status.Values) > 1 || notDone.MatchString(status.Values[0])) {
			found = append(found, status)
		}
	}
	return found
}
