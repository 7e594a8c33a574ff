package toolimport

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/semelhq/semel/internal/driver/httptool"
)

// maxRepeats bounds a list that is sent by repeating its parameter, since the URL needs a hole for each item.
const maxRepeats = 10

var (
	// ignoredHeaders are not an agent's to set. OpenAPI itself says to ignore a parameter that names one of the first three.
	ignoredHeaders = []string{"Accept", "Authorization", "Content-Type", "Content-Length", "Host", "User-Agent"}
	keyHeaderName  = regexp.MustCompile(`(?i)^[a-z-]*idempoten(cy|ce)-?(key|token)$`)
	separators     = map[string]string{
		openapi3.SerializationSimple: ",", openapi3.SerializationForm: ",",
		openapi3.SerializationSpaceDelimited: " ", openapi3.SerializationPipeDelimited: "|",
	}
)

// placeParameter leaves a path's parameters to placePath.
func (r *request) placeParameter(p *openapi3.Parameter) error {
	switch {
	case p.In == openapi3.ParameterInPath, r.credentials.covers(p.In, p.Name):
		return nil
	case p.In == openapi3.ParameterInQuery:
		return r.placeInQuery(p)
	case p.In == openapi3.ParameterInHeader:
		return r.placeInHeader(p)
	}
	return fmt.Errorf("a tool cannot place a value in a %s", p.In)
}

func (r *request) placeInHeader(p *openapi3.Parameter) error {
	if slices.Contains(ignoredHeaders, http.CanonicalHeaderKey(p.Name)) {
		return nil
	}
	if err := httptool.CheckHeaderName(p.Name); err != nil {
		return err
	}
	if keyHeaderName.MatchString(p.Name) {
		r.keyHeader = p.Name
		r.headers = append(r.headers, entry{key: p.Name, value: "{{ key }}"})
		return nil
	}
	hole, err := r.placeSimple(p)
	if err == nil {
		r.headers = append(r.headers, entry{key: p.Name, value: hole})
	}
	return err
}

// placeSimple adds the argument for a parameter that is one text, and gives its hole.
func (r *request) placeSimple(p *openapi3.Parameter) (hole string, err error) {
	method, err := p.SerializationMethod()
	if err != nil {
		return "", err
	}
	separator, known := separators[method.Style]
	switch {
	case p.Schema == nil && len(p.Content) > 0:
		return "", errors.New("a tool cannot encode a parameter as a media type")
	case !known, hasType(p.Schema, openapi3.TypeObject):
		return "", fmt.Errorf("a tool cannot spell this value in the style %s", method.Style)
	}
	argument, _, err := r.input.addParameter(p)
	if err != nil {
		return "", err
	}
	if !hasType(p.Schema, openapi3.TypeArray) {
		return "{{ " + field("args", argument, !p.Required) + " }}", nil
	}
	return fmt.Sprintf("{{ %s.optMap(list, list.map(item, string(item)).join('%s')) }}", field("args", argument, true), separator), nil
}

func (r *request) placeInQuery(p *openapi3.Parameter) error {
	method, err := p.SerializationMethod()
	switch {
	case err != nil:
		return err
	case method.Explode && hasType(p.Schema, openapi3.TypeObject):
		return r.placeMembers(p, method.Style == openapi3.SerializationDeepObject)
	case method.Explode && hasType(p.Schema, openapi3.TypeArray):
		return r.placeItems(p, method.Style == openapi3.SerializationDeepObject)
	}
	hole, err := r.placeSimple(p)
	if err == nil {
		r.addToQuery(p.Name, hole)
	}
	return err
}

func (r *request) addToQuery(name, hole string) {
	r.query = append(r.query, url.QueryEscape(name)+"="+hole)
}

// placeItems repeats a parameter. The schema refuses a list that is longer than the URL has holes for.
func (r *request) placeItems(p *openapi3.Parameter, numbered bool) error {
	argument, schema, err := r.input.addParameter(p)
	if err != nil {
		return err
	}
	most := uint64(maxRepeats)
	if declared := p.Schema.Value.MaxItems; declared != nil {
		most = min(most, *declared)
	}
	schema["maxItems"] = json.Number(strconv.FormatUint(most, 10))
	for i := range most {
		name := p.Name
		if numbered {
			name = fmt.Sprintf("%s[%d]", name, i)
		}
		r.addToQuery(name, fmt.Sprintf("{{ %s[?%d] }}", field("args", argument, true), i))
	}
	return nil
}

// placeMembers gives each member of an object a parameter of its own. The schema refuses any other member.
func (r *request) placeMembers(p *openapi3.Parameter, nested bool) error {
	members := p.Schema.Value.Properties
	names := slices.Sorted(maps.Keys(members))
	if len(names) == 0 || slices.ContainsFunc(names, func(name string) bool {
		return !argumentName.MatchString(name) || hasType(members[name], openapi3.TypeObject) || hasType(members[name], openapi3.TypeArray)
	}) {
		return errors.New("a query takes only an object whose members are named, single values")
	}
	argument, schema, err := r.input.addParameter(p)
	if err != nil {
		return err
	}
	schema["additionalProperties"] = false
	for _, member := range names {
		name := member
		if nested {
			name = p.Name + "[" + member + "]"
		}
		r.addToQuery(name, "{{ "+field(field("args", argument, true), member, true)+" }}")
	}
	return nil
}

// hasType also looks into a choice between one schema and null, which is how OpenAPI 3.1 often marks a value optional.
func hasType(ref *openapi3.SchemaRef, name string) bool {
	if ref == nil || ref.Value == nil {
		return false
	}
	choices := slices.DeleteFunc(slices.Concat(ref.Value.AllOf, ref.Value.AnyOf, ref.Value.OneOf), func(choice *openapi3.SchemaRef) bool {
		return choice == nil || choice.Value == nil || choice.Value.Type.Is(openapi3.TypeNull)
	})
	return ref.Value.Type.Includes(name) || len(choices) == 1 && choices[0].Value.Type.Includes(name)
}

var (
	// argumentName is what model APIs take as the name of an argument. Nothing in it needs an escape.
	argumentName = regexp.MustCompile(`^[A-Za-z0-9_.-]{1,64}$`)
	identifier   = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	// keywords cannot follow a dot in CEL.
	keywords = []string{"true", "false", "null", "in"}
)

// field is the CEL that reads a member of an object. The name must be an argumentName.
func field(object, name string, optional bool) string {
	mark := ""
	if optional {
		mark = "?"
	}
	if identifier.MatchString(name) && !slices.Contains(keywords, name) {
		return object + "." + mark + name
	}
	return object + "[" + mark + "'" + name + "']"
}
