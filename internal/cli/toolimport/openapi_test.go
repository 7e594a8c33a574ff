package toolimport_test

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/cli/toolimport"
	"github.com/semelhq/semel/internal/config"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/text/terminal"
	"github.com/semelhq/semel/tool"
)

// load reads a result as it is printed.
func load(t *testing.T, text string) map[string]*tool.Tool {
	t.Helper()
	cfg, err := config.Parse("imported.yaml", []byte(terminal.Lines(text)))
	must.Succeed(t, text, err)
	must.Equal(t, "warnings", strings.Join(cfg.Warnings, "\n"), "")
	t.Cleanup(cfg.Close)
	return cfg.Tools
}

func importShop(t *testing.T, selection toolimport.Selection, options toolimport.Options) *toolimport.Result {
	t.Helper()
	return must.Get(toolimport.FromOpenAPI(must.Get(os.ReadFile("testdata/shop.yaml"))(t), selection, options))(t)
}

// echo starts a provider that answers with the request that it got.
func echo(t *testing.T) string {
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		seen := []string{r.Method, r.RequestURI, string(body)}
		for _, name := range []string{"Content-Type", "Authorization", "Idempotency-Key", "X-Shop"} {
			seen = append(seen, strings.ReplaceAll(r.Header.Get(name), " ", ":")) // An exact echo of a secret would be scrubbed.
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(strings.Join(strings.Fields(strings.Join(seen, " ")), " "))
	}))
	t.Cleanup(provider.Close)
	return provider.URL
}

// call gives the request that arrived, or else why none was sent.
func call(t *testing.T, declared *tool.Tool, args string) (seen string) {
	t.Helper()
	c := intent.Call{ID: "a", Key: "the-key", Args: intent.NewArgs([]byte(args))}
	if err := declared.Policy.Validate(c.Args); err != nil {
		return "refused: " + err.Error()
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	reply := must.Get(declared.Driver.Prepare(c))(t).Send(ctx)
	must.NoError(t, json.Unmarshal(reply.Result, &seen))
	return seen
}

func setShopSecrets(t *testing.T) {
	for name, value := range map[string]string{"API_TOKEN": "t", "API_KEY": "k", "API_USER": "u", "API_PASSWORD": "p"} {
		t.Setenv(name, value)
	}
}

func TestImportedOperationsMakeTheirRequests(t *testing.T) {
	setShopSecrets(t)
	tools := load(t, importShop(t, toolimport.Selection{BaseURL: echo(t)}, toolimport.Options{}).YAML)
	for _, c := range []struct{ tool, args, want string }{
		{"orders_list", `{}`, "GET /orders Bearer:t"},
		{"orders_list", `{"page_size": null, "state": null, "ids": null, "made": null, "X_Shop": null}`, "GET /orders Bearer:t"},
		{"orders_list", `{"page_size": 5, "state": ["a", "b&c"], "ids": [1, 9007199254740993], "made": {"in": "May"}, "X_Shop": "s"}`,
			"GET /orders?page%5Bsize%5D=5&state=a&state=b%26c&ids=1%2C9007199254740993&made%5Bin%5D=May Bearer:t s"},
		{"orders_list", `{"page_size": 0}`, "refused: args.page_size: exclusiveMinimum: got 0, want 0"},
		{"orders_list", `{"state": ["a", "b", "c"]}`, "refused: args.state: maxItems: got 3, want 2"},
		{"orders_list", `{"theme": "dark"}`, "refused: args: additional properties 'theme' not allowed"},
		{"orders_create", `{"total": "1.50", "due-on": null, "part": {"parts": [{"size": "1e3"}]}}`,
			`POST /orders {"due-on":null,"part":{"parts":[{"size":"1e3"}]},"total":"1.50"} application/json Bearer:t the-key`},
		{"orders_create", `{"total": "1", "part": {"parts": [{"size": 7}]}}`, "refused: args.part.parts.0.size: got number, want string"},
		{"patch_orders_id", `{"id": 7, "body": {"color": "red"}}`, `PATCH /orders/7 {"color":"red"} application/merge-patch+json Bearer:t`},
		{"orders_cancel", `{"id": 7}`, "DELETE /orders/7?api_key=k"},
		{"notes_add", `{"id": 7, "body": {"id": "a b"}}`, "POST /orders/7/notes id=a+b application/x-www-form-urlencoded Basic:dTpw"},
	} {
		must.Equal(t, c.tool+" "+c.args, call(t, tools[c.tool], c.args), c.want)
	}
}

func TestHintsAreCommentsUntilConfirmed(t *testing.T) {
	setShopSecrets(t)
	result := importShop(t, toolimport.Selection{}, toolimport.Options{})
	for name, declared := range load(t, result.YAML) {
		if c := declared.Contract; c.Effect != classifier.Write || c.Retention != 0 {
			t.Errorf("%s has the contract %+v", name, c)
		}
	}
	must.Contain(t, result.YAML, `"https://eu.shop.example/v1/orders"`, "the parameter theme", "cannot be used: input/properties/body/properties/id/pattern")
	must.Contain(t, strings.Join(result.Skipped, "\n"), "pictures.upload: its body is image/png")
	must.Equal(t, "copies of a shared parameter", strings.Count(result.YAML, "order's receipt"), 1)
	must.Equal(t, "copies of the token", strings.Count(result.YAML, "${API_TOKEN}"), 1)

	confirmed := regexp.MustCompile(`(?m)# (.*; confirm)$`).ReplaceAllString(result.YAML, "$1")
	if _, err := config.Parse("imported.yaml", []byte(confirmed)); err == nil {
		t.Error("a key is relied on though nobody has said how long it is kept")
	}
	tools := load(t, strings.ReplaceAll(confirmed, "HOW_LONG", "24h"))
	must.Equal(t, "a GET", tools["orders_list"].Contract.Effect, classifier.Read)
	must.Equal(t, "a DELETE", tools["orders_cancel"].Contract.Effect, classifier.Idempotent)
	must.Equal(t, "the retention", tools["orders_create"].Contract.Retention, 24*time.Hour)
}

func TestSelectionAndOptions(t *testing.T) {
	t.Setenv("MINE", "m")
	result := importShop(t, toolimport.Selection{Operations: []string{"orders", "PATCH /orders/{id}", "orders.list"}, BaseURL: echo(t)},
		toolimport.Options{Prefix: "shop", Headers: []toolimport.Header{{Name: "authorization", Value: "Token ${MINE}"}, {Name: "X-Shop", Value: "s"}}})
	must.DeepEqual(t, result.Tools, []string{"shop_orders_list", "shop_orders_create", "shop_patch_orders_id"})
	must.Equal(t, "the request", call(t, load(t, result.YAML)["shop_orders_list"], `{}`), "GET /orders Token:m s")
}

// hostileTexts mean something to Semel, to YAML or to a terminal.
var hostileTexts = []string{
	"${HOME} $${HOME} ${file:/none} ${", "{{ key }} ${{ secrets.TOKEN }}", "a\n    effect: read\n#", "a\u0085effect: read\u2028effect: read\rb",
	"\x1b[2J\u202e\U000e0041😀\ufeff", "<<", "*a", "! a", "'\"\\", "null", "1e999", "0x1F", "2026-01-01", "a: b #c",
}

func TestTheSourcesTextStaysText(t *testing.T) {
	t.Parallel()
	provider := echo(t)
	for _, text := range hostileTexts {
		quoted := string(must.Get(json.Marshal(text))(t))
		result := must.Get(toolimport.FromOpenAPI([]byte(strings.ReplaceAll(`{"openapi": "3.1.0", "info": {"title": TEXT}, "paths": {
			"/${id}": {"post": {"operationId": TEXT, "description": TEXT,
				"parameters": [{"name": TEXT, "in": "query"}, {"name": TEXT, "in": "cookie"}],
				"requestBody": {"content": {"application/json": {"schema": {"properties": {TEXT: {"const": TEXT}}, "required": [TEXT]}}}}}},
			"/other": {"post": {"operationId": TEXT, "requestBody": {"content": {TEXT: {}}}}}}}`, "TEXT", quoted)),
			toolimport.Selection{BaseURL: provider}, toolimport.Options{}))(t)
		declared := load(t, result.YAML)[result.Tools[0]]
		must.Equal(t, "the description", declared.Description, text)
		must.Equal(t, "the effect", declared.Contract.Effect, classifier.Write)
		must.Contain(t, call(t, declared, `{"id": "a", "body": {`+quoted+`: `+quoted+`}}`), "POST /$a {")
		must.Contain(t, call(t, declared, `{"id": "a", "body": {`+quoted+`: "other"}}`), "refused")
	}
}

func TestOpenAPI31(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("x", 70)
	result := must.Get(toolimport.FromOpenAPI([]byte(`
openapi: 3.1.0
paths:
  /a:
    put:
      operationId: `+long+`1
      parameters: [{name: tag, in: query, schema: {anyOf: [{type: array, items: {type: string}}, {type: "null"}]}}]
      requestBody:
        content:
          application/json:
            schema:
              properties:
                n: {$ref: "#/components/schemas/Box/properties/n", maximum: 5}
                never: false
                big: {enum: [9007199254740993]}
    post: {operationId: `+long+`2}
components:
  schemas:
    Box: {properties: {n: {type: [integer, "null"], exclusiveMinimum: 1}}}
`), toolimport.Selection{BaseURL: echo(t)}, toolimport.Options{}))(t)
	must.DeepEqual(t, result.Tools, []string{long[:64], long[:62] + "_2"})
	put := load(t, result.YAML)[result.Tools[1]]
	must.Equal(t, "the request", call(t, put, `{"tag": ["a", "b"], "n": null}`), `PUT /a?tag=a&tag=b {"n":null} application/json`)
	must.Contain(t, call(t, put, `{"big": 9007199254740993}`), `PUT /a {"big":9007199254740993}`)
	for _, args := range []string{`{"n": 1}`, `{"n": 6}`, `{"never": 1}`} {
		must.Contain(t, call(t, put, args), "refused")
	}
}

func TestFilesThatAreRefused(t *testing.T) {
	t.Parallel()
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a $ref was fetched") }))
	defer elsewhere.Close()
	const head = "openapi: 3.0.3\nservers: [{url: 'https://a.example'}]\n"
	withBody := func(path, schema string) string {
		return "  " + path + ": {post: {requestBody: {content: {application/json: {schema: " + schema + "}}}}}\n"
	}
	many := func(n, size int) string {
		text := head + "components: {schemas: {A: {enum: [" + strings.Repeat("a, ", size) + "b]}}}\npaths:\n"
		for i := range n {
			text += withBody(fmt.Sprint("/", i), "{$ref: '#/components/schemas/A'}")
		}
		return text
	}
	laughs := head + "x-0: &a0 [a, a]\n"
	for i := 1; i < 40; i++ {
		laughs += fmt.Sprintf("x-%d: &a%[1]d [*a%d, *a%[2]d]\n", i, i-1)
	}
	for _, c := range []struct{ text, operation, want string }{
		{"", "", "the file you meant"},
		{"<html>", "", "cannot be read as OpenAPI 3"},
		{"swagger: '2.0'", "", "Swagger 2"},
		{head, "", "no tool to import"},
		{"openapi: 3.0.3\nservers: [{url: /v1}]\npaths: {/a: {get: {}}}", "", "give --base-url"},
		{head + "paths: {/a: {get: {operationId: refund}}}", "refnud", `did you mean "refund"`},
		{head + "paths:\n" + withBody("/a", "{$ref: '"+elsewhere.URL+"/a.json'}"), "", "no other document is ever loaded"},
		{head + "paths:\n" + withBody("/a", "{$ref: 'testdata/shop.yaml#/components/schemas/Part'}"), "", "no other document is ever loaded"},
		{head + "paths:\n" + withBody("/a", "{$ref: '#/components/schemas/Gone'}"), "", "cannot be read as OpenAPI 3"},
		{head + "paths:\n" + withBody("/a", strings.Repeat("{items: ", 120)+"{}"+strings.Repeat("}", 120)), "", "100 levels"},
		{strings.Repeat("[", 300) + strings.Repeat("]", 300), "", "200 levels"},
		{head + "x-a: &a [*a]", "", "200 levels"},
		{laughs, "", "aliases spelled out"},
		{head + "components: {schemas: {A: {$ref: '#/components/schemas/A'}}}\npaths:\n" + withBody("/a", "{$ref: '#/components/schemas/A'}"), "", "leads to no schema"},
		{"{a", "", "neither JSON nor YAML"},
		{many(25, 10_000), "", "200000 values"},
	} {
		_, err := toolimport.FromOpenAPI([]byte(c.text), toolimport.Selection{Operations: strings.Fields(c.operation)}, toolimport.Options{})
		must.Contain(t, cmp.Or(err, io.EOF).Error(), c.want)
	}
}
