package api_test

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/semelhq/semel/internal/dev/must"
)

// A contract is the OpenAPI document as a client would hold the API to it, with a validator that did not write it.
type contract struct {
	paths map[string]any

	mu       sync.Mutex
	compiler *jsonschema.Compiler
}

func contractOf(t testing.TB, server *httptest.Server) *contract {
	response, err := server.Client().Get(server.URL + "/openapi.json")
	must.NoError(t, err)
	defer func() { _ = response.Body.Close() }()
	document, err := jsonschema.UnmarshalJSON(response.Body)
	must.NoError(t, err)
	c := &contract{paths: document.(map[string]any)["paths"].(map[string]any), compiler: jsonschema.NewCompiler()}
	c.compiler.AssertFormat()
	must.NoError(t, c.compiler.AddResource("urn:api", document))
	return c
}

var segment = regexp.MustCompile(`\{\w+\}`)

func (c *contract) check(r *http.Request, got reply) error {
	method, status := strings.ToLower(r.Method), strconv.Itoa(got.status)
	if got.status >= 400 {
		status = "default"
	}
	for path, item := range c.paths {
		if item.(map[string]any)[method] != nil && regexp.MustCompile("^"+segment.ReplaceAllString(path, "[^/]+")+"$").MatchString(r.URL.EscapedPath()) {
			return c.validate(got.body, "paths", path, method, "responses", status, "content", got.header.Get("Content-Type"), "schema")
		}
	}
	if got.status < 400 {
		return fmt.Errorf("the document lacks this route, which answered %d", got.status)
	}
	return c.validate(got.body, "components", "schemas", "Problem")
}

func (c *contract) validate(body []byte, place ...string) error {
	pointer := "urn:api#"
	for _, name := range place {
		pointer += "/" + url.PathEscape(strings.ReplaceAll(name, "/", "~1"))
	}
	c.mu.Lock()
	schema, err := c.compiler.Compile(pointer)
	c.mu.Unlock()
	if err != nil {
		return err
	}
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(body))
	if err != nil {
		return err
	}
	return schema.Validate(value)
}

func TestTheDocumentTellsGoodFromBad(t *testing.T) {
	d := newSite(t).start(pay)
	view := d.call("bot", "POST /v1/intents?wait=1m", intentFor("a", "pay")).body
	for _, change := range [][2]string{{`"succeeded"`, `"done"`}, {`"attempts":1,`, ``}, {`"attempts":1`, `"attempts":"1"`}, {`"advice"`, `"extra":1,"advice"`}} {
		if d.contract.validate(bytes.Replace(view, []byte(change[0]), []byte(change[1]), 1), "components", "schemas", "View") == nil {
			t.Errorf("a view with %s in place of %s passes", change[1], change[0])
		}
	}
	for path, body := range map[string]string{
		"/v1/intents":             intentFor("a", "pay"),
		"/v1/plans":               `{"id":"p","steps":[{"name":"a","tool":"pay","from":{"x":"y.z"}}]}`,
		"/v1/dead/replay":         `{"ids":["a"],"since":"2030-01-01T00:00:00Z","note":"n","rate":"5/s"}`,
		"/v1/cases/{id}/decision": `{"decision":"happened","note":"n","result":{"id":1}}`,
	} {
		must.NoError(t, d.contract.validate([]byte(body), "paths", path, "post", "requestBody", "content", "application/json", "schema"))
	}
}

func TestTheReferenceNamesEveryRoute(t *testing.T) {
	d := newSite(t).start(pay)
	reference, err := os.ReadFile("../../../docs/http.md")
	must.NoError(t, err)
	for path, item := range d.contract.paths {
		for method := range item.(map[string]any) {
			if route := "`" + strings.ToUpper(method) + " " + path + "`"; !bytes.Contains(reference, []byte(route)) {
				t.Errorf("docs/http.md lacks %s", route)
			}
		}
	}
}
