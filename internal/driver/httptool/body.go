package httptool

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/semelhq/semel/internal/driver/expr"
)

// maxBody bounds a body in either direction.
const maxBody = 8 << 20

// An Encoding is how a body is written.
type Encoding string

// The encodings.
const (
	JSON Encoding = "json"
	Form Encoding = "form" // nested as a[b]=c and a[0]=c
	None Encoding = "none" // no body
)

var (
	contentTypes = map[Encoding][]string{JSON: {"application/json"}, Form: {"application/x-www-form-urlencoded"}}
	errTooLarge  = fmt.Errorf("the values come to more than %d MiB; send less", maxBody>>20)
)

func (e *Endpoint) body(vars *expr.Vars) (body []byte, err error) {
	var value any
	switch {
	case e.Encoding == None:
		return nil, nil
	case e.Body == nil && e.Encoding == JSON:
		return e.KeyField.Set(vars.Call.Args.Raw(), vars.Call.Key), nil
	case e.Body == nil:
		value = vars.Call.Args.Value()
	default:
		var present bool
		value, present, err = e.Body.Eval(vars)
		if err != nil || !present && e.KeyField == "" {
			return nil, err
		}
	}
	value, err = e.KeyField.Without(value)
	if err != nil {
		return nil, err
	}
	if e.Encoding == Form {
		body, err = appendForm(nil, "", value)
		if err != nil || e.KeyField == "" {
			return body, err
		}
		return appendFormValue(body, string(e.KeyField), vars.Call.Key)
	}
	body = e.KeyField.Set(expr.AppendJSON(make([]byte, 0, 256), value), vars.Call.Key)
	if len(body) > maxBody {
		return nil, errTooLarge
	}
	return body, nil
}

func appendForm(form []byte, name string, value any) (_ []byte, err error) {
	var fields expr.Fields
	switch v := value.(type) {
	case expr.Fields:
		fields = v
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(v)) {
			// The provider would read these as structure that no schema or approval has seen.
			if key == "" || strings.ContainsAny(key, "[]") {
				return nil, fmt.Errorf("the name %.80q cannot be placed in a form: it is empty or holds a square bracket", key)
			}
			fields = append(fields, expr.Field{Name: key, Value: v[key]})
		}
	default:
		return appendFormValue(form, name, value)
	}
	for _, field := range fields {
		if name != "" {
			field.Name = name + "[" + field.Name + "]"
		}
		form, err = appendForm(form, field.Name, field.Value)
		if err != nil {
			return nil, err
		}
	}
	return form, nil
}

func appendFormValue(form []byte, name string, value any) (_ []byte, err error) {
	const maxName = 1 << 10 // a name is repeated for every value under it
	switch {
	case name == "":
		return nil, errors.New("a form must be made from an object")
	case len(name) > maxName:
		return nil, fmt.Errorf("the name %.80q… has more than %d bytes; shorten it", name, maxName)
	}
	if items, ok := value.([]any); ok {
		for i, item := range items {
			form, err = appendForm(form, name+"["+strconv.Itoa(i)+"]", item)
			if err != nil {
				return nil, err
			}
		}
		return form, nil
	}
	if len(form) > 0 {
		form = append(form, '&')
	}
	text, _ := expr.Scalar(value) // null is an empty value
	form = append(append(append(form, url.QueryEscape(name)...), '='), url.QueryEscape(text)...)
	if len(form) > maxBody {
		return nil, errTooLarge
	}
	return form, nil
}
