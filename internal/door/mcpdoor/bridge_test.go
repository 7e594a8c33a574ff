package mcpdoor_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/dev/faulty"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/teststack"
	"github.com/semelhq/semel/internal/door/mcpdoor"
)

func TestAClientOnTheBridge(t *testing.T) {
	s := newSite(t)
	url := s.start(usualTools, patient)
	for _, revision := range revisions {
		in, toBridge := io.Pipe()
		fromBridge, out := io.Pipe()
		bridge := mcpdoor.Bridge{URL: url, Token: "token-of-bot", Report: func(err error) { t.Error(err) }}
		ended := make(chan error, 1)
		go func() { ended <- bridge.Run(t.Context(), in, out) }()
		m, gate := s.modelOn(&mcp.IOTransport{Reader: fromBridge, Writer: toBridge}, revision), make(chan struct{})
		s.Provider.Script(revision, faulty.HangUntil(gate))
		m.cancelInMidCall(revision)
		close(gate)
		m.is(m.call("pay", `{"order":"`+revision+`"}`), intent.Duplicate, intent.UseResult)
		s.effects(revision, 1)
		must.NoError(s.T, m.session.Close())
		must.NoError(s.T, <-ended)
	}
}

func (s *site) bridge(url, token, input string) string {
	var out strings.Builder
	bridge := mcpdoor.Bridge{URL: url, Token: token, Report: func(error) {}}
	must.NoError(s.T, bridge.Run(s.Context(), strings.NewReader(input), &out))
	return out.String()
}

func TestTheBridgeAnswersWhatItCannotCarry(t *testing.T) {
	s := newSite(t)
	url, call := s.start(usualTools, patient), rawCall(`{"order":"a","amount":9007199254740993}`)
	out := s.bridge(url, "token-of-bot", "\ufeff\r\n{broken\n"+rawCall(`"`+strings.Repeat("x", 5*intent.MaxSize)+`"`)+"\n"+call)
	must.Contain(s.T, out, `-32700`, `2 MiB, so nothing was done; store the bulk elsewhere and pass a reference to it"},"id":7`, `"amount":9007199254740993}`)
	if lines := strings.Count(out, "\n"); lines != 3 {
		t.Errorf("%d lines came out", lines)
	}
	must.Contain(s.T, s.bridge(url, "stale", call), "nothing was done: status 401: no agent, worker or operator has this token")
	must.Contain(s.T, s.bridge(fmt.Sprintf("http://127.0.0.1:%d/mcp", teststack.FreePort(t)), "any", call), "nothing was done", "check that the executor is running")
	s.effects("a", 1)
}

func TestTheBridgeNeverSendsACallAgain(t *testing.T) {
	t.Parallel()
	for name, answer := range map[string]http.HandlerFunc{
		"cut":     func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"gateway": func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) },
		"redirect": func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, "/mcp", http.StatusTemporaryRedirect)
		},
	} {
		var requests atomic.Int32
		door := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			requests.Add(1)
			answer(w, r)
		}))
		s := &site{T: t}
		out := s.bridge(door.URL, "any", rawCall(`{}`))
		door.Close()
		if must.Contain(s.T, out, "Do not call again", `"next":"wait"`, `"id":7`); requests.Load() != 1 || strings.Contains(out, "rror") {
			t.Errorf("%s: %d requests, and the answer %s", name, requests.Load(), out)
		}
	}
}
