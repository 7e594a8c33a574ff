package gotool

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/semelhq/semel/internal/dev/must"
)

func post(ctx context.Context, client *http.Client, url string) (status int, protocol string, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader("{}"))
	if err != nil {
		return 0, "", err
	}
	request.Header.Set("Idempotency-Key", "the-key")
	response, err := client.Do(request)
	if err != nil {
		return 0, "", err
	}
	return response.StatusCode, response.Proto, response.Body.Close()
}

func TestALostReplyOrARedirectIsNotSentAgain(t *testing.T) {
	t.Parallel()
	var requests atomic.Int32
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		switch r.URL.Path {
		case "/lost":
			panic(http.ErrAbortHandler)
		case "/moved":
			http.Redirect(w, r, "/", http.StatusTemporaryRedirect)
		}
	}))
	t.Cleanup(provider.Close)
	client := NewHTTPClient(nil)
	for _, c := range []struct {
		path   string
		status int
	}{{"/", 200}, {"/lost", 0}, {"/moved", 307}} { // The first would leave a connection for the second to reuse.
		status, _, _ := post(t.Context(), client, provider.URL+c.path)
		must.Equal(t, "the status of "+c.path, status, c.status)
		must.Equal(t, "requests for "+c.path, requests.Swap(0), 1)
	}
}

func TestHTTP2IsDeclined(t *testing.T) {
	t.Parallel()
	provider := httptest.NewUnstartedServer(http.NotFoundHandler())
	provider.EnableHTTP2, provider.TLS = true, &tls.Config{NextProtos: []string{"h2", "http/1.1"}}
	provider.StartTLS()
	t.Cleanup(provider.Close)
	roots := x509.NewCertPool()
	roots.AddCert(provider.Certificate())
	_, protocol, err := post(t.Context(), NewHTTPClient(&tls.Config{RootCAs: roots, NextProtos: []string{"h2"}}), provider.URL)
	must.NoError(t, err)
	must.Equal(t, "the protocol", protocol, "HTTP/1.1")
}

// thawed is the context of a process that freezes: once late is set its deadline has passed, but no timer has fired.
type thawed struct {
	context.Context
	late *atomic.Bool
}

func (c thawed) Deadline() (time.Time, bool) {
	if c.late.Load() {
		return time.Now().Add(-time.Second), true
	}
	return time.Now().Add(time.Minute), true
}

func TestNothingIsWrittenPastTheDeadline(t *testing.T) {
	t.Parallel()
	var requests atomic.Int32
	provider := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { requests.Add(1) }))
	late := new(atomic.Bool)
	ctx := httptrace.WithClientTrace(thawed{t.Context(), late}, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { late.Store(true) }})
	_, _, err := post(ctx, NewHTTPClient(nil), provider.URL)
	provider.Close()
	must.Equal(t, "an error", err != nil, true)
	must.Equal(t, "requests", requests.Load(), 0)
}

func TestACanceledRequestGivesTheContextsError(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	provider := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		cancel()
		<-t.Context().Done()
	}))
	t.Cleanup(provider.Close)
	_, _, err := post(ctx, NewHTTPClient(nil), provider.URL)
	must.Equal(t, "canceled", errors.Is(err, context.Canceled), true)
}
