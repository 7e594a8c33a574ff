package sqltool

import (
	"encoding/json"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/semelhq/semel/internal/driver/expr"
	"github.com/semelhq/semel/internal/text/plainjson"
)

// parameter spells a JSON value for the type that the server expects. Nil is NULL.
func parameter(types *paramTypes, oid uint32, value any) []byte {
	if value == nil {
		return nil
	}
	oid = types.base(oid)
	switch oid {
	case pgtype.JSONOID, pgtype.JSONBOID:
		return expr.AppendJSON(nil, value)
	case pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID:
		if number, ok := value.(json.Number); ok {
			return []byte(plainjson.AsInteger(number)) // The server refuses whatever is no integer.
		}
	}
	if text, ok := expr.Scalar(value); ok {
		return append([]byte{}, text...) // never nil
	}
	list, isList := value.([]any)
	element, isArray := types.elementOf(oid)
	if _, known := types.builtIn.TypeForOID(oid); isList && (isArray || !known) { // a type of the user's may be written as an array is
		return appendArray(nil, types, element, list)
	}
	return expr.AppendJSON(nil, value)
}

func elementOf(types *pgtype.Map, oid uint32) (element uint32, isArray bool) {
	if t, known := types.TypeForOID(oid); known {
		if codec, ok := t.Codec.(*pgtype.ArrayCodec); ok {
			return codec.ElementType.OID, true
		}
	}
	return 0, false
}

var inArray = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

// appendArray quotes every element, so that no text can pass for two, or for NULL.
func appendArray(out []byte, types *paramTypes, element uint32, list []any) []byte {
	out = append(out, '{')
	for i, item := range list {
		if i > 0 {
			out = append(out, ',')
		}
		switch inner, nested := item.([]any); {
		case item == nil:
			out = append(out, "NULL"...)
		case nested && !types.takesList(element):
			out = appendArray(out, types, element, inner)
		default:
			out = append(out, `"`+inArray.Replace(string(parameter(types, element, item)))+`"`...)
		}
	}
	return append(out, '}')
}
