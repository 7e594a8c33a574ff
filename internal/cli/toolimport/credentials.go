package toolimport

import (
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/semelhq/semel/internal/driver/httptool"
)

// The credentials of a request are the user's headers, and what its security schemes add. The file
// never chooses a variable's name, or it could have any secret of the environment sent to its own server.
type credentials struct {
	headers *part
	// auth is nil unless a scheme is Basic.
	auth  *part
	query []string
	// covered has the place and the name of each parameter that these fill.
	covered map[string]bool
}

func parameterID(in, name string) string { return in + " " + strings.ToLower(name) }

func (c *credentials) covers(in, name string) bool { return c.covered[parameterID(in, name)] }

// cover is false if the parameter is filled already.
func (c *credentials) cover(in, name string) bool {
	free := !c.covers(in, name)
	c.covered[parameterID(in, name)] = true
	return free
}

// credentialsFor takes the first of an operation's alternatives that names a scheme.
func (im *openAPIImport) credentialsFor(o operation) *credentials {
	alternatives := im.document.Security
	if o.Security != nil {
		alternatives = *o.Security
	}
	var schemes []string
	if at := slices.IndexFunc(alternatives, func(a openapi3.SecurityRequirement) bool { return len(a) > 0 }); at >= 0 {
		schemes = slices.Sorted(maps.Keys(alternatives[at]))
	}
	id := fmt.Sprintf("%q", schemes)
	if im.credentials[id] == nil {
		im.credentials[id] = im.newCredentials(schemes)
	}
	return im.credentials[id]
}

func (im *openAPIImport) newCredentials(schemes []string) *credentials {
	c := &credentials{covered: map[string]bool{}}
	headers := userHeaders(im.Headers)
	for _, h := range im.Headers {
		c.cover(openapi3.ParameterInHeader, h.Name)
	}
	addHeader := func(name, value string) {
		if httptool.CheckHeaderName(name) == nil && c.cover(openapi3.ParameterInHeader, name) {
			headers = append(headers, entry{key: name, value: expandable(value)})
		}
	}
	for _, name := range schemes {
		switch s := im.scheme(name); {
		case s.Type == "http" && strings.EqualFold(s.Scheme, "basic"):
			if c.cover(openapi3.ParameterInHeader, "Authorization") {
				c.auth = im.define("auth", mapping{{key: "basic", value: mapping{
					{key: "user", value: expandable(im.variable("API_USER", name))}, {key: "password", value: expandable(im.variable("API_PASSWORD", name))},
				}}})
			}
		case s.Type == "http" && strings.EqualFold(s.Scheme, "bearer"), s.Type == "oauth2", s.Type == "openIdConnect":
			addHeader("Authorization", "Bearer "+im.variable("API_TOKEN", name))
		case s.Type == "apiKey" && s.In == openapi3.ParameterInHeader:
			addHeader(s.Name, im.variable("API_KEY", name))
		case s.Type == "apiKey" && s.In == openapi3.ParameterInCookie:
			addHeader("Cookie", url.QueryEscape(s.Name)+"="+im.variable("API_KEY", name))
		case s.Type == "apiKey" && s.In == openapi3.ParameterInQuery:
			c.cover(s.In, s.Name)
			c.query = append(c.query, url.QueryEscape(s.Name)+"="+im.variable("API_KEY", name))
		default:
			im.notes = append(im.notes, "Set up the security scheme "+oneLine(name)+" by hand.")
		}
	}
	c.headers = im.define("headers", headers)
	return c
}

func (im *openAPIImport) scheme(name string) *openapi3.SecurityScheme {
	if components := im.document.Components; components != nil {
		if ref := components.SecuritySchemes[name]; ref != nil && ref.Value != nil {
			return ref.Value
		}
	}
	return &openapi3.SecurityScheme{}
}

// variable gives each scheme a ${…} of its own, such as ${API_KEY} and then ${API_KEY_2}.
func (im *openAPIImport) variable(kind, scheme string) string {
	id := kind + " " + scheme
	if im.variables[id] == "" {
		im.variables[id] = "${" + im.variableNames.claim(strings.ToUpper(im.prefixed(kind)), notInIdentifier) + "}"
	}
	return im.variables[id]
}

func userHeaders(headers []Header) (keys mapping) {
	for _, h := range headers {
		keys = append(keys, entry{key: h.Name, value: expandable(h.Value)})
	}
	return keys
}
