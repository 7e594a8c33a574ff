package config

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/dev/must"
)

const withKeyField = `, idempotency: {field: request_id, retention: 1h}`

func TestAKeyFieldIsSentAndIsNotTheAgents(t *testing.T) {
	t.Parallel()
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprintf(w, `"%x"`, body)
	}))
	defer provider.Close()
	const input = `, input: {required: [z, request_id], properties: {z: {}, p: {}, request_id: {type: integer}}, additionalProperties: false}`
	const args, other = `{"z": 1.50, "request_id": "mine", "p": {"request_id": "mine"}}`, `{"z": 2, "p": {"n": 1}}`
	for request, c := range map[string]struct{ body, same string }{
		``:                          {`{"z": 1.50, "p": {"request_id": "mine"},"request_id":"k"}`, `{"p":{"request_id":"mine"},"z":1.5}`},
		`body: "{{ args }}"`:        {`{"p":{"request_id":"mine"},"z":1.50,"request_id":"k"}`, `{"p":{"request_id":"mine"},"z":1.5,"request_id":2}`},
		`body: "{{ args.p }}"`:      {`{"request_id":"k"}`, `{"p":{"request_id":"another"}}`},
		`body: {n: "{{ args.z }}"}`: {`{"n":1.50,"request_id":"k"}`, `{"z":1.5}`},
		`encoding: form`:            {`p%5Brequest_id%5D=mine&z=1.50&request_id=k`, `{"z":1.50,"p":{"request_id":"mine"}}`},
	} {
		declaration := fmt.Sprintf(`http: {url: %q, %s}`, provider.URL, request) + withKeyField + input
		config, err := Parse("semel.yaml", []byte("tools: {t: {"+declaration+"}}"))
		if err != nil {
			t.Fatal(err)
		}
		declared, call := config.Tools["t"], intent.Call{ID: "i", Key: "k", Args: intent.NewArgs([]byte(args))}
		must.Equal(t, "the schema", string(declared.Input), `{"additionalProperties":false,"properties":{"p":{},"z":{}},"required":["z"]}`)
		must.Equal(t, "validation", fmt.Sprint(declared.Policy.Validate(call.Args), declared.Policy.Validate(intent.NewArgs([]byte(other)))), "<nil> <nil>")
		prepared, err := declared.Driver.Prepare(call)
		if err != nil {
			t.Fatal(err)
		}
		must.Equal(t, "the hex of "+c.body, string(prepared.Send(t.Context()).Result), fmt.Sprintf(`"%x"`, c.body))
		identity := identityOf(t, declaration, "")
		must.Equal(t, "the identity with "+request, identity(c.same), identity(args))
		must.Equal(t, "another identity with "+request, identity(other) != identity(args), true)
	}
	identity := identityOf(t, `mcp: {command: [unused], tool: pay}`+withKeyField, "")
	must.Equal(t, "the identity over MCP", identity(`{"z":2,"request_id":1,"p":{"n":1}}`), identity(other))
	must.Equal(t, "another identity over MCP", identity(other) != identity(args), true)
}

func TestAKeyFieldThatCouldNotReachTheProvider(t *testing.T) {
	t.Parallel()
	const url = `http: {url: "http://127.0.0.1:1"`
	for declaration, cause := range map[string]string{
		url + `, method: GET}` + withKeyField:                                     "no body",
		url + `, encoding: none}` + withKeyField:                                  "no body",
		url + `, body: [1]}` + withKeyField:                                       "not an object",
		url + `, body: text}` + withKeyField:                                      "not an object",
		url + `, body: {request_id: "{{ args.id }}"}}` + withKeyField:             "sets \"request_id\" too",
		url + `}, idempotency: {field: meta.key, retention: 1h}`:                  "top-level",
		`mcp: {command: [x], tool: a}, idempotency: {field: "", retention: 1h}`:   "top-level",
		`mcp: {command: [x], tool: a, arguments: {request_id: a}}` + withKeyField: "too",
		`sql: {query: "SELECT 1"}` + withKeyField:                                 "idempotency",
	} {
		_, err := Parse("semel.yaml", []byte("tools:\n  t: {"+declaration+"}"))
		must.Contain(t, fmt.Sprint(err), "semel.yaml:2", cause)
	}
}
