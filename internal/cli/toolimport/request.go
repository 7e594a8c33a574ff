package toolimport

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/semelhq/semel/internal/driver/httptool"
)

var (
	errNoServer = errors.New("it names no server by a plain, whole URL; give --base-url")

	pathVariable = regexp.MustCompile(`\{[^{}]*\}`)
)

// A request is an operation as a tool's `http`, with the arguments that fill it.
// Its templates hold only escaped text, and names that this package has chosen or checked.
type request struct {
	method, path string
	base         expandable
	query        []string
	headers      mapping
	credentials  *credentials
	// keyHeader is the parameter that looks like an idempotency key, if there is one.
	keyHeader string
	// encoding is empty for the default.
	encoding string
	body     any
	input    *input
	notes    []string
}

func (im *openAPIImport) readRequest(o operation) (*request, error) {
	if !slices.Contains(httptool.Methods, o.method) {
		return nil, fmt.Errorf("a tool cannot use the method %s", o.method)
	}
	base, err := im.baseURL(o)
	if err != nil {
		return nil, err
	}
	r := &request{method: o.method, base: base, input: newInput(im.schemas), credentials: im.credentialsFor(o)}
	// Some files tell operations on one path apart by a fragment or a query.
	path, _, _ := strings.Cut(o.path, "#")
	path, query, _ := strings.Cut(path, "?")
	if strings.ContainsAny(query, "{}") {
		return nil, errors.New("its path has a variable after a ?")
	}
	if query != "" {
		r.query = append(r.query, query)
	}
	parameters := parametersOf(o)
	if err := r.placePath(path, parameters); err != nil {
		return nil, err
	}
	for _, p := range parameters {
		err := r.placeParameter(p)
		if err != nil && (p.Required || errors.Is(err, errTooManySchemas)) {
			return nil, fmt.Errorf("its parameter %s: %w", p.Name, err)
		}
		if err != nil {
			r.notes = append(r.notes, "Left out, the parameter "+oneLine(p.Name)+": "+oneLine(err.Error()))
		}
	}
	return r, r.placeBody(o)
}

// baseURL has no final slash.
func (im *openAPIImport) baseURL(o operation) (expandable, error) {
	if im.BaseURL != "" {
		return expandable(strings.TrimRight(im.BaseURL, "/")), nil
	}
	servers := im.document.Servers
	if len(o.item.Servers) > 0 {
		servers = o.item.Servers
	}
	if o.Servers != nil && len(*o.Servers) > 0 {
		servers = *o.Servers
	}
	if len(servers) == 0 || servers[0] == nil {
		return "", errNoServer
	}
	address := pathVariable.ReplaceAllStringFunc(servers[0].URL, func(variable string) string {
		if declared := servers[0].Variables[strings.Trim(variable, "{}")]; declared != nil {
			return declared.Default
		}
		return variable
	})
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || strings.ContainsAny(address, "{}?#@") {
		return "", errNoServer
	}
	return expandable(strings.TrimRight(address, "/")), nil
}

// parametersOf lets an operation's own override those of its path.
func parametersOf(o operation) (parameters []*openapi3.Parameter) {
	seen := map[[2]string]bool{}
	for _, ref := range slices.Concat(o.Parameters, o.item.Parameters) {
		if ref == nil || ref.Value == nil {
			continue
		}
		id := [2]string{ref.Value.In, ref.Value.Name}
		if ref.Value.In == openapi3.ParameterInHeader {
			id[1] = strings.ToLower(id[1])
		}
		if !seen[id] {
			seen[id] = true
			parameters = append(parameters, ref.Value)
		}
	}
	return parameters
}

func (r *request) placePath(path string, parameters []*openapi3.Parameter) error {
	if strings.ContainsAny(pathVariable.ReplaceAllString(path, ""), "{}") {
		return errors.New("its path has a stray brace")
	}
	holes := map[string]string{}
	for _, variable := range pathVariable.FindAllString(path, -1) {
		if holes[variable] != "" {
			continue
		}
		p := openapi3.Parameter{Name: strings.Trim(variable, "{}"), In: openapi3.ParameterInPath}
		if at := slices.IndexFunc(parameters, func(q *openapi3.Parameter) bool { return q.In == p.In && q.Name == p.Name }); at >= 0 {
			p = *parameters[at]
		}
		p.Required = true
		hole, err := r.placeSimple(&p)
		if err != nil {
			return fmt.Errorf("its parameter %s: %w", p.Name, err)
		}
		holes[variable] = hole
	}
	r.path = "/" + strings.TrimPrefix(pathVariable.ReplaceAllStringFunc(path, func(variable string) string { return holes[variable] }), "/")
	return nil
}

func (r *request) http() mapping {
	address := string(r.base) + escapeExpansions(r.path)
	query := slices.Clone(r.credentials.query)
	for _, pair := range r.query {
		query = append(query, escapeExpansions(pair))
	}
	if len(query) > 0 {
		address += "?" + strings.Join(query, "&")
	}
	keys := mapping{{key: "method", value: r.method}, {key: "url", value: expandable(address)}}
	var headers any = r.credentials.headers
	if len(r.headers) > 0 {
		headers = append(mapping{{key: mergeKey, value: headers}}, r.headers...)
	}
	keys = append(keys, entry{key: "headers", value: headers})
	if r.credentials.auth != nil {
		keys = append(keys, entry{key: "auth", value: r.credentials.auth})
	}
	if r.encoding != "" {
		keys = append(keys, entry{key: "encoding", value: r.encoding})
	}
	if r.body != nil {
		keys = append(keys, entry{key: "body", value: r.body})
	}
	return keys
}
