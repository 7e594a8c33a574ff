package httptool

import (
	"slices"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/driver/expr"
)

// identityTemplates are the parts of a request by which two calls of one tool can differ, with no secret in them.
type identityTemplates struct {
	// head is the path, and the parameters and headers that have a hole. The others
	// are the same for every call, and are where credentials stand.
	head expr.Value
	// body is nil if there is none, or if it is the arguments.
	body expr.Value
}

// newIdentityTemplates is nil if the body is the arguments as JSON, since calls then differ whenever their arguments do.
// With a field for the key they do not: what an agent sends under that name makes no difference.
func newIdentityTemplates(e *Endpoint) *identityTemplates {
	if e.Encoding == JSON && e.KeyField == "" && (e.Body == nil || expr.IsArgs(e.Body)) {
		return nil
	}
	var path, query, headers expr.List
	for _, segment := range e.URL.segments {
		if hasHole(segment) || !slices.ContainsFunc(segment, func(p expr.Part) bool { return p.Expanded }) {
			path = append(path, publicText(segment))
		}
	}
	for _, p := range e.URL.parameters {
		if hasHole(p.name) || hasHole(p.value) {
			query = append(query, publicText(p.name), publicText(p.value))
		}
	}
	for _, h := range e.Headers {
		if hasHole(h.value) {
			headers = append(headers, expr.Constant{JSON: h.name}, publicText(h.value))
		}
	}
	return &identityTemplates{head: expr.List{path, query, headers}, body: expr.Public(e.Body)}
}

func hasHole(template expr.Template) bool {
	_, constant := template.Constant()
	return !constant
}

func publicText(template expr.Template) expr.Value {
	public := expr.Public(template)
	if whole, ok := public.(expr.Template); ok {
		return expr.AsText(whole)
	}
	return public
}

// RequestIdentity is equal for two calls only if they make the same request. It is
// nil if the request cannot be built, or if it would say no more than the arguments do.
func (d *driver) RequestIdentity(call intent.Call) []byte {
	if d.identity == nil {
		return nil
	}
	call.Args = d.Call.KeyField.Drop(call.Args)
	vars := &expr.Vars{Call: call}
	var m message
	if m.build(&d.Call, vars) != nil {
		return nil
	}
	head, _, err := d.identity.head.Eval(vars)
	if err != nil {
		return nil
	}
	body, err := d.publicBody(&m, vars)
	if err != nil {
		return nil
	}
	return expr.Identity(d.Call.Method, d.Call.URL.scheme, d.Call.URL.address, string(d.Call.Encoding), head, body)
}

// publicBody gives JSON as a value in a list, so that null differs from no body. It gives
// a form as it is spelled, since there 7 and "7" are the same.
func (d *driver) publicBody(m *message, vars *expr.Vars) (any, error) {
	if d.identity.body == nil && d.Call.Encoding == JSON {
		return []any{vars.Call.Args.Value()}, nil
	}
	if d.identity.body == nil || len(m.body) == 0 {
		return string(m.body), nil
	}
	value, _, err := d.identity.body.Eval(vars)
	if err != nil {
		return nil, err
	}
	value, err = d.Call.KeyField.Without(value)
	if err != nil {
		return nil, err
	}
	if d.Call.Encoding == JSON {
		return []any{value}, nil
	}
	form, err := appendForm(nil, "", value)
	return string(form), err
}
