package apiclient

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/semelhq/semel/intent"
)

// serve answers the nth request, counted from 1, as the function says.
func serve(t *testing.T, answer func(n int32, w http.ResponseWriter, r *http.Request)) (*Client, *atomic.Int32) {
	requests := new(atomic.Int32)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { answer(requests.Add(1), w, r) }))
	t.Cleanup(server.Close)
	client, err := New(server.URL, "token")
	if err != nil {
		t.Fatal(err)
	}
	return client, requests
}

func TestSubmitSendsTheSameBytesUntilAnswered(t *testing.T) {
	t.Parallel()
	const raw = `{ "id":"a", "tool":"t", "args":{"n":12345678901234567890.0, "s":"<\u0041>"} }`
	client, requests := serve(t, func(n int32, w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); string(body) != raw {
			t.Errorf("request %d was %s", n, body)
		}
		switch n {
		case 1:
			panic(http.ErrAbortHandler)
		case 2:
			w.WriteHeader(http.StatusServiceUnavailable)
		default:
			_, _ = io.WriteString(w, `{"id": "a"}`)
		}
	})
	if view, err := client.SubmitIntent(t.Context(), []byte(raw)); err != nil || view.ID != "a" || requests.Load() != 3 {
		t.Errorf("got %v, %v after %d requests", view, err, requests.Load())
	}
}

func TestPatienceEnds(t *testing.T) {
	t.Parallel()
	client, requests := serve(t, func(_ int32, w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) })
	client.RetryFor = time.Millisecond
	if _, err := client.Tools(t.Context()); Status(err) != http.StatusServiceUnavailable || requests.Load() != 2 {
		t.Errorf("got %v after %d requests", err, requests.Load())
	}
}

func TestALostReplayIsNotSentAgain(t *testing.T) {
	t.Parallel()
	client, requests := serve(t, func(int32, http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	if _, err := client.Bulk(t.Context(), intent.Replay, intent.Bulk{}); !errors.Is(err, ErrUnreachable) || requests.Load() != 1 {
		t.Errorf("got %v after %d requests", err, requests.Load())
	}
}

func TestARedirectIsNotFollowed(t *testing.T) {
	t.Parallel()
	client, requests := serve(t, func(_ int32, w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, "/elsewhere", http.StatusFound)
	})
	if _, err := client.Tools(t.Context()); Status(err) != http.StatusFound || requests.Load() != 1 {
		t.Errorf("got %v after %d requests", err, requests.Load())
	}
}
