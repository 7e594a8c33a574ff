package query

import (
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/access"
)

const (
	defaultLimit = 100
	// MaxLimit is the most items in a page.
	MaxLimit = 1000
	// maxPageBytes ends a page early, with a cursor, so that large items cannot fill the memory.
	maxPageBytes = 4 << 20
)

// Paging says which part of a list is wanted.
type Paging struct {
	// Limit is 100 if it is 0.
	Limit int
	// Cursor is the Next of the page before.
	Cursor string
}

// A Position is a place in a list, which is ordered by time and then by id. The zero value is its start.
type Position struct {
	At time.Time
	ID string
}

func (p Position) cursor() string {
	return base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, "%d.%s", p.At.UnixMicro(), p.ID))
}

func (p Paging) parse() (limit int, after Position, err error) {
	switch limit = p.Limit; {
	case limit < 0 || limit > MaxLimit:
		return 0, after, access.Refuse(access.Invalid, "the limit is %d; give one from 1 to %d, and follow `next` for the rest", limit, MaxLimit)
	case limit == 0:
		limit = defaultLimit
	}
	if p.Cursor == "" {
		return limit, after, nil
	}
	text, errText := base64.RawURLEncoding.DecodeString(p.Cursor)
	digits, id, _ := strings.Cut(string(text), ".")
	micros, errTime := strconv.ParseInt(digits, 10, 64)
	after = Position{time.UnixMicro(micros), id}
	if errText != nil || errTime != nil || micros < 0 || after.At.Year() > 9999 || intent.CheckID(id) != nil {
		return 0, after, access.Refuse(access.Invalid, "the cursor is not one that this list gave; pass a page's `next` as it is, or none")
	}
	return limit, after, nil
}

// past is the condition for what lies beyond a position, in the direction "<"
// or ">". The indexes hold no id, so the time alone bounds the scan.
func (p *params) past(column, direction string, after Position) string {
	if after.ID == "" {
		return ""
	}
	return fmt.Sprintf(" AND %[1]s %[2]s= %[3]s AND (%[1]s %[2]s %[3]s OR id %[2]s %[4]s)", column, direction, p.add(after.At), p.add(after.ID))
}

// cut makes a page of rows that were read with one to spare. It always keeps the first.
func cut[T any](rows []T, limit int, measure func(T) (Position, int)) (page []T, next string) {
	var last Position
	var total int
	for i, row := range rows {
		at, size := measure(row)
		if total += size; i == limit || i > 0 && total > maxPageBytes {
			return rows[:i], last.cursor()
		}
		last = at
	}
	return rows, ""
}

// checkNames refuses a filter that no name can equal, and that PostgreSQL might not take as text.
func checkNames(namesAndValues ...string) error {
	for i := 0; i < len(namesAndValues); i += 2 {
		if value := namesAndValues[i+1]; value != "" {
			if err := intent.CheckID(value); err != nil {
				return access.Refuse(access.Invalid, "the filter %q %v", namesAndValues[i], err)
			}
		}
	}
	return nil
}

func oneOf[T ~string](filter string, value T, known ...T) error {
	words := make([]string, len(known))
	for i, word := range known {
		if word == value {
			return nil
		}
		words[i] = string(word)
	}
	return access.Refuse(access.Invalid, "%.80q is not a %s; use one of %s", value, filter, strings.Join(words, ", "))
}
