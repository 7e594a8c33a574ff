//go:build examples

package examples_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
	"testing"

	"github.com/semelhq/semel/internal/dev/faulty"
	"github.com/semelhq/semel/internal/dev/must"
)

func pythonEnv(url string) []string {
	return []string{"SEMEL_URL=" + url, "SEMEL_TOKEN=" + token, "PYTHONPATH=python"}
}

// python runs the program with -S, which hides every package but the standard library.
func python(t *testing.T, s *site, args ...string) *program {
	t.Helper()
	return launch(t, pythonEnv(s.url), append([]string{"python3", "-BS", "python/semel_client.py"}, args...)...)
}

// script runs code in which semel is a client of url. An error that it raises prints a whole traceback.
func script(t *testing.T, url, code string) *program {
	t.Helper()
	const prelude = `from semel_client import *
url, token = os.environ["SEMEL_URL"], os.environ["SEMEL_TOKEN"]
semel = Client(url, token)
`
	return launch(t, pythonEnv(url), "python3", "-BSc", prelude+code)
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	front := httptest.NewServer(handler)
	t.Cleanup(front.Close)
	return front.URL
}

func TestPythonSendsAgainUntilItHearsAnAnswer(t *testing.T) {
	t.Parallel()
	s := newSite(t).start(t)
	executor, err := url.Parse(s.url)
	must.NoError(t, err)
	proxy := httputil.NewSingleHostReverseProxy(executor)
	var requests atomic.Int32
	s.url = serve(t, func(w http.ResponseWriter, r *http.Request) {
		n := requests.Add(1)
		if n > 3 {
			proxy.ServeHTTP(w, r)
			return
		}
		proxy.ServeHTTP(httptest.NewRecorder(), r) // each of these three reaches the executor
		switch n {
		case 1:
			panic(http.ErrAbortHandler)
		case 2:
			w.Header().Set("Retry-After", "1")
			w.WriteHeader(http.StatusServiceUnavailable)
		case 3:
			w.Header().Set("Content-Length", "500")
			_, _ = fmt.Fprint(w, `{"id": "refund-or`)
		}
	})
	python(t, s, "1", "1500").ends(t, 0, `"rec_1"`, `"succeeded"`)
	s.WantCounts("1", 1, 1)
}

func TestPythonGivesUpWithinItsBound(t *testing.T) {
	t.Parallel()
	away := serve(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) })
	script(t, away, `Client(url, token, patience=0.3).submit("a", "refund", {})`).ends(t, 1, "Unavailable", "same id")
}

func TestPythonKeepsItsTokenToItself(t *testing.T) {
	t.Parallel()
	elsewhere := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") })
	moved := serve(t, func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, elsewhere, http.StatusFound) })
	script(t, moved, `semel.get("a")`).ends(t, 1, "302 is not followed")

	echo := serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(http.StatusUnauthorized)
		_, _ = fmt.Fprintf(w, `{"code": "unauthorized", "detail": %q}`, r.Header.Get("Authorization"))
	})
	script(t, echo, `semel.get("a")`).ends(t, 1, "Bearer [token]")
	script(t, echo, `Client(url, token + "\nx").get("a")`).ends(t, 1, "ASCII with no spaces")
}

func TestPythonIdsAndTwins(t *testing.T) {
	t.Parallel()
	s := newSite(t).start(t)
	s.Provider.Script("twin", faulty.LoseReply)
	script(t, s.url, `
ids = [intent_id("a", *keys) for keys in (["b:c"], ["b", "c"], ["é/~ ?"], ["x" * 300], ["x" * 301])] + [".."]
for n, id in enumerate(ids):
    assert semel.call(id, "refund", {"order": f"o{n}", "amount": 1}).next == "use_result", id
    assert semel.get(id).result["order"] == f"o{n}", id

args = '{"order": "twin", "amount": 1}'
semel.submit("first", "refund", args)
twin = semel.call("second", "refund", args)
assert (twin.state, twin.next, twin.result["order"]) == ("duplicate", "use_result", "twin"), twin
assert semel.call("third", "refund", args, repeat_of="first").state == "succeeded"
try:
    semel.submit("first", "refund", args, run="another")
except Conflict as conflict:
    print(conflict.differs)
`).ends(t, 0, "['run']")
	s.WantCounts("twin", 3, 2)
}
