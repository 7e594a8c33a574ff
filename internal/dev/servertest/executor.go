package servertest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"testing"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/dev/teststack"
)

// An Executor is a running server, as its callers reach it.
type Executor struct {
	*Process
	T   testing.TB
	URL string
}

// Call returns the status of a request, or 0 if no whole response came. It
// decodes a success into the last argument, unless that is nil.
func (e *Executor) Call(method, path, token, body string, into any) int {
	response, err := Send(e.T.Context(), method, e.URL+path, token, body)
	if err != nil {
		return 0
	}
	if into != nil && response.Status < 300 && json.Unmarshal(response.Body, into) != nil {
		return 0
	}
	return response.Status
}

// AwaitReady waits until /readyz says yes.
func (e *Executor) AwaitReady() {
	e.T.Helper()
	teststack.Eventually(e.T, "the executor to be ready", func() bool {
		select {
		case <-e.Ended:
			e.T.Fatal("the executor has ended")
		default:
		}
		return e.Call(http.MethodGet, "/readyz", "", "", nil) == http.StatusOK
	})
}

// View returns an intent as the token's holder sees it, or the zero view if it cannot be read.
func (e *Executor) View(token, id string) (view intent.View) {
	e.Call(http.MethodGet, "/v1/intents/"+url.PathEscape(id), token, "", &view)
	return view
}

// AwaitView waits until an intent is as described. The intent need not exist yet.
func (e *Executor) AwaitView(token, id, what string, holds func(intent.View) bool) (view intent.View) {
	e.T.Helper()
	teststack.Eventually(e.T, fmt.Sprintf("%s to be %s", id, what), func() bool {
		view = e.View(token, id)
		return holds(view)
	})
	return view
}

// AwaitState waits until an intent is in a state.
func (e *Executor) AwaitState(token, id string, state intent.State) intent.View {
	e.T.Helper()
	return e.AwaitView(token, id, string(state), func(view intent.View) bool { return view.State == state })
}
