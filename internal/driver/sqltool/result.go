package sqltool

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/semelhq/semel/internal/driver/expr"
	"github.com/semelhq/semel/tool"
)

// maxRowsSize leaves room in a result for its count.
const maxRowsSize = tool.MaxResult - 64

// A result is {"rows": […], "count": N}, with the first rows that fit.
type result struct {
	types   *pgtype.Map
	columns []pgconn.FieldDescription
	json    []byte
	rows    int
	cut     bool
}

func newResult(types *pgtype.Map, columns []pgconn.FieldDescription) (*result, error) {
	seen := map[string]bool{}
	for _, column := range columns {
		if seen[column.Name] {
			return nil, fmt.Errorf("the query returns two columns named %q; rename one with AS", column.Name)
		}
		seen[column.Name] = true
	}
	return &result{types: types, columns: columns, json: []byte(`{"rows":[`)}, nil
}

func (r *result) add(values [][]byte) {
	size := len(r.json)
	for _, value := range values {
		size += len(value)
	}
	r.cut = r.cut || size > maxRowsSize
	if r.cut {
		return
	}
	out := r.json
	if r.rows > 0 {
		out = append(out, ',')
	}
	out = append(out, '{')
	for i, column := range r.columns {
		if i > 0 {
			out = append(out, ',')
		}
		out = r.appendValue(append(expr.AppendJSON(out, column.Name), ':'), column.DataTypeOID, values[i])
	}
	r.cut = len(out) >= maxRowsSize
	if !r.cut {
		r.json, r.rows = append(out, '}'), r.rows+1
	}
}

func (r *result) finish(count int64) []byte { return fmt.Appendf(r.json, `],"count":%d}`, count) }

// appendValue leaves as a string whatever JSON has no type for.
func (r *result) appendValue(out []byte, oid uint32, text []byte) []byte {
	if text == nil {
		return append(out, "null"...)
	}
	switch oid {
	case pgtype.BoolOID:
		return expr.AppendJSON(out, string(text) == "t")
	case pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID, pgtype.OIDOID, pgtype.Float4OID, pgtype.Float8OID, pgtype.NumericOID, pgtype.JSONOID, pgtype.JSONBOID:
		if json.Valid(text) { // NaN and Infinity are not
			return append(out, text...)
		}
	case pgtype.TimestamptzOID:
		var at time.Time
		if r.types.Scan(oid, pgtype.TextFormatCode, text, &at) == nil {
			return expr.AppendJSON(out, at.UTC().Format(time.RFC3339Nano))
		}
	}
	if element, isArray := elementOf(r.types, oid); isArray && element != pgtype.BoxOID { // boxes have their own delimiter
		var array pgtype.Array[pgtype.Text]
		if r.types.Scan(pgtype.TextArrayOID, pgtype.TextFormatCode, text, &array) == nil {
			return r.appendArray(out, element, array.Dims, array.Elements)
		}
	}
	return expr.AppendJSON(out, string(text))
}

func (r *result) appendArray(out []byte, element uint32, dims []pgtype.ArrayDimension, items []pgtype.Text) []byte {
	if len(items) == 0 {
		return append(out, "[]"...)
	}
	out = append(out, '[')
	for at, step := 0, len(items)/int(dims[0].Length); at < len(items); at += step {
		if at > 0 {
			out = append(out, ',')
		}
		switch {
		case len(dims) > 1:
			out = r.appendArray(out, element, dims[1:], items[at:at+step])
		case items[at].Valid:
			out = r.appendValue(out, element, append([]byte{}, items[at].String...))
		default:
			out = append(out, "null"...)
		}
	}
	return append(out, ']')
}
