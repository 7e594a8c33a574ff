// These tests run whole servers, often several, and kill them, freeze them and take their database and broker away.
package fleet_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/semelhq/semel/consumer"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/dev/servertest"
	"github.com/semelhq/semel/internal/dev/testsite"
	"github.com/semelhq/semel/internal/dev/teststack"
)

func TestMain(m *testing.M) {
	if provider := os.Getenv(asMCPServer); provider != "" {
		_ = mcpServer(provider).Run(context.Background(), &mcp.StdioTransport{}) // it ends with its input
		return
	}
	servertest.Main(m, servertest.Serve)
}

const (
	agentToken    = "agent-0123456789abcdef"
	operatorToken = "operator-0123456789abcdef"
)

// In these tools PAY stands for the provider's endpoint, and RECORDS for its lookup.
const (
	keyless = `{http: {url: PAY, headers: {X-Ref: "{{ key }}"}}, timeout: 3s, retry: {initial: 20ms, max: 100ms}}`
	keyed   = `{http: {url: PAY}, timeout: 3s, retry: {initial: 20ms, max: 100ms}, idempotency: {header: Idempotency-Key, retention: 1h}}`
	patient = `{http: {url: PAY}, timeout: 2m}`
)

// A fleet is one namespace, its provider, and the executors that a test starts.
type fleet struct {
	*testsite.Site
	streams consumer.Streams
}

func newFleet(t *testing.T, stack func(testing.TB) *teststack.Stack) *fleet {
	t.Helper()
	t.Parallel()
	return fleetOn(t, stack(t))
}

func fleetOn(t *testing.T, stack *teststack.Stack) *fleet {
	return &fleet{testsite.Unmigrated(t, stack), consumer.Streams{Namespace: stack.Namespace}}
}

// A process is a running executor, which knows the agent bot and the operator lead.
type process struct{ *servertest.Executor }

// start runs an executor with these tools, and waits until it is ready. more is further lines of configuration.
func (f *fleet) start(tools string, more ...string) *process {
	f.T.Helper()
	p := f.launch(f.DatabaseURL, tools, more...)
	p.AwaitReady()
	return p
}

func (f *fleet) launch(database, tools string, more ...string) *process {
	f.T.Helper()
	stack := *f.Stack
	stack.DatabaseURL = database
	return &process{servertest.Spawn(f.T, servertest.Settings(&stack)+f.callersAndTools(tools)+strings.Join(more, "\n"))}
}

// callersAndTools returns those lines of a configuration.
func (f *fleet) callersAndTools(tools string) string {
	tools = strings.NewReplacer("PAY", `"`+f.Provider.URL()+`/pay"`, "RECORDS", `"`+f.Provider.URL()+`/records?key={{ key }}"`).Replace(tools)
	return fmt.Sprintf("agents: {bot: {token: %s, tools: ['*']}}\noperators: {lead: {token: %s, roles: [admin]}}\ntools: {%s}\n", agentToken, operatorToken, tools)
}

func intentFor(id, tool string) string {
	return fmt.Sprintf(`{"id":%q,"tool":%q,"args":{"order":%[1]q,"amount":100}}`, id, tool)
}

func (p *process) submit(id, tool string) (view intent.View) {
	p.T.Helper()
	if status := p.Call(http.MethodPost, "/v1/intents", agentToken, intentFor(id, tool), &view); status/100 != 2 {
		p.T.Fatalf("submitting %s: status %d", id, status)
	}
	return view
}

func (p *process) view(id string) intent.View { return p.View(operatorToken, id) }

func (p *process) until(id string, state intent.State) intent.View {
	p.T.Helper()
	return p.AwaitState(operatorToken, id, state)
}

func (p *process) warrants(id string) string {
	var explanation intent.Explanation
	p.Call(http.MethodGet, "/v1/intents/"+url.PathEscape(id)+"/explain", operatorToken, "", &explanation)
	var warrants []string
	for _, attempt := range explanation.Attempts {
		warrants = append(warrants, attempt.Warrant)
	}
	return strings.Join(warrants, " ")
}

func (f *fleet) publish(messages ...string) {
	f.T.Helper()
	js := f.JetStream(f.T)
	for _, message := range messages {
		teststack.Eventually(f.T, "JetStream to take a message", func() bool {
			_, err := js.Publish(f.T.Context(), f.streams.IntentSubject("bot"), []byte(message))
			return err == nil
		})
	}
}

func (f *fleet) awaitEvent(eventType, subject string) (event intent.Event) {
	f.T.Helper()
	js := f.JetStream(f.T)
	teststack.Eventually(f.T, eventType+" for "+subject, func() bool {
		if _, err := js.Stream(f.T.Context(), f.streams.Events()); err != nil {
			return false
		}
		for _, message := range f.Messages(f.T, f.streams.Events()) {
			if bytes.Contains(message.Data, []byte(eventType)) && json.Unmarshal(message.Data, &event) == nil && event.Type == eventType && event.Subject == subject {
				return true
			}
		}
		return false
	})
	return event
}
