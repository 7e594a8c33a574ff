package preset_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"mime"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/config/preset"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/servertest"
	"github.com/semelhq/semel/internal/dev/teststack"
	"github.com/semelhq/semel/internal/door/apiclient"
	"github.com/semelhq/semel/internal/server"
)

func TestMain(m *testing.M) { teststack.Main(m) }

const goodKey = "the-right-key"

type object = map[string]any

// An answer is a response. Its body is sent as it is if it is a string, and otherwise as JSON.
type answer struct {
	status int
	body   any
	header map[string]string
}

// A provider is one service's stand-in, written from the sources that its preset names.
type provider interface {
	serve(r *http.Request) answer
	// effects has one line for each, with what the provider understood.
	effects() []string
}

// A fault happens to one POST.
type fault struct {
	// reaches says that the provider processes the request first.
	reaches bool
	// instead is what Semel gets. With no status, the connection is cut.
	instead answer
}

var (
	lostReply   = fault{reaches: true}
	lostRequest = fault{}
	// forbiddenForNow is a rate limit, as a gateway before any provider may give one.
	forbiddenForNow = fault{instead: answer{403, "Forbidden", map[string]string{"Retry-After": "0"}}}
)

func refuse(status int, body any) fault { return fault{instead: answer{status: status, body: body}} }
func garble(status int, body any) fault { return fault{true, answer{status: status, body: body}} }

// A story is one intent, against a provider of its own.
type story struct {
	provider  provider
	key, args string
	faults    []fault
	// again is the arguments of a second intent, which must be the first one's twin.
	again string

	state   intent.State
	code    string
	posts   int
	effects []string
	// reference and result are checked if they are given.
	reference, result string
}

// A standIn serves a provider on loopback, with a story's faults in between.
type standIn struct {
	mu sync.Mutex
	story
	seen int
}

func (s *standIn) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var a answer
	if r.Method == http.MethodPost {
		s.seen++
	}
	if r.Method == http.MethodPost && s.seen <= len(s.faults) {
		if s.faults[s.seen-1].reaches {
			s.provider.serve(r)
		}
		a = s.faults[s.seen-1].instead
	} else {
		a = s.provider.serve(r)
	}
	if a.status == 0 {
		panic(http.ErrAbortHandler)
	}
	for name, value := range a.header {
		w.Header().Set(name, value)
	}
	w.WriteHeader(a.status)
	if text, ok := a.body.(string); ok {
		_, _ = w.Write([]byte(text))
	} else {
		_ = json.NewEncoder(w).Encode(a.body)
	}
}

// tell runs the stories through one executor, each with a tool of its own that differs from the preset only in its pace.
func tell(t *testing.T, name, with, args string, fresh func() provider, stories map[string]story) {
	t.Parallel()
	stack := teststack.Shared(t)
	text := "agents: {bot: {token: token-of-bot, tools: ['*']}}\ntools:\n"
	pace := "retry: {initial: 10ms, max: 20ms}"
	if strings.Contains(string(preset.Find(name).Source), "\n  lookup:") {
		pace += ", lookup: {every: 10ms, escalate_after: 300ms}"
	}
	standIns := map[string]*standIn{}
	for title, s := range stories {
		if s.provider == nil {
			s.provider = fresh()
		}
		s.args = cmp.Or(s.args, args)
		standIns[title] = &standIn{story: s}
		listening := httptest.NewServer(standIns[title])
		t.Cleanup(listening.Close)
		text += fmt.Sprintf("  %q: {preset: %s, with: {base_url: %q, key: %s, %s}, %s}\n", title, name, listening.URL, cmp.Or(s.key, goodKey), with, pace)
	}
	client := start(t, stack, text)
	for title, s := range standIns {
		submit(t, client, title, title, s.args)
	}
	for title, s := range standIns {
		t.Run(title, func(t *testing.T) { s.check(t, client, title) })
	}
}

func (s *standIn) check(t *testing.T, client *apiclient.Client, id string) {
	var view *intent.View
	teststack.Eventually(t, "the intent to come to rest", func() bool {
		var err error
		if view, err = client.Intent(t.Context(), id, time.Time{}); err != nil {
			t.Fatal(err)
		}
		// A case may open while a lookup that will close it is on its way.
		return view.State.Final() || view.State == intent.Dead || view.Case != nil && view.State == s.state
	})
	var code string
	if view.Error != nil && s.code != "" {
		code = string(view.Error.Code)
	}
	if view.State != s.state || code != s.code {
		t.Errorf("it is %s (%+v), want %s %s", view.State, view.Error, s.state, s.code)
	}
	if s.reference != "" && view.Reference != s.reference || !strings.Contains(string(view.Result), s.result) {
		t.Errorf("reference %q and result %s, want %q and %s", view.Reference, view.Result, s.reference, s.result)
	}
	for _, evidence := range must.Get(client.Explain(t.Context(), id))(t).Evidence {
		if strings.Contains(evidence.Detail, "lookup.count") {
			t.Errorf("a lookup that says %s has no count: %s", evidence.Finding, evidence.Detail)
		}
	}
	if s.again != "" {
		if twin := submit(t, client, id+" again", id, s.again); twin.State != intent.Duplicate || twin.SameAs != id {
			t.Errorf("the second intent is %s (%+v), want a duplicate", twin.State, twin.Error)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if got, want := fmt.Sprintf("%q", s.provider.effects()), fmt.Sprintf("%q", s.effects); got != want || s.seen != s.posts {
		t.Errorf("%d requests had the effects %s, want %d and %s", s.seen, got, s.posts, want)
	}
}

func submit(t *testing.T, client *apiclient.Client, id, tool, args string) *intent.View {
	t.Helper()
	view, err := client.SubmitIntent(t.Context(), fmt.Appendf(nil, `{"id": %q, "tool": %q, "args": %s}`, id, tool, args))
	if err != nil {
		t.Fatal(err)
	}
	return view
}

func start(t *testing.T, stack *teststack.Stack, text string) *apiclient.Client {
	t.Helper()
	url := servertest.Start(t, servertest.Config(t, stack, text), server.Options{})
	client := must.Get(apiclient.New(url, "token-of-bot"))(t)
	t.Cleanup(client.Close)
	return client
}

func hasBearer(r *http.Request) bool { return r.Header.Get("Authorization") == "Bearer "+goodKey }

func hasType(r *http.Request, want string) bool {
	got, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	return got == want
}

// readJSON refuses a field that the provider does not have.
func readJSON(r *http.Request, into any) bool {
	decoder := json.NewDecoder(r.Body)
	decoder.DisallowUnknownFields()
	return hasType(r, "application/json") && decoder.Decode(into) == nil
}

func readForm(r *http.Request) bool {
	return hasType(r, "application/x-www-form-urlencoded") && r.ParseForm() == nil
}

// A journal is the effects that a provider has had.
type journal []string

func (j *journal) effects() []string { return *j }

func (j *journal) record(format string, args ...any) { *j = append(*j, fmt.Sprintf(format, args...)) }

func one(effect string) []string { return []string{effect} }
