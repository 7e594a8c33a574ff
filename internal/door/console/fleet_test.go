package console_test

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/testsite"
	"github.com/semelhq/semel/internal/dev/teststack"
	"github.com/semelhq/semel/internal/door/apiclient"
)

// publicPath is that of a fleet's public_url.
const publicPath = "/semel"

// A balancer gives each request to the next of two executors.
type balancer struct {
	executors [2]http.Handler
	// Posts take turns of their own, so that a repeated form always reaches the other executor.
	posts, others atomic.Int64
	// instead, if it is set, serves every request, and may pass it on.
	instead atomic.Pointer[http.HandlerFunc]
}

func (b *balancer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if serve := b.instead.Load(); serve != nil {
		(*serve)(w, r)
		return
	}
	b.pass(w, r)
}

func (b *balancer) pass(w http.ResponseWriter, r *http.Request) {
	turns := &b.others
	if r.Method == http.MethodPost {
		turns = &b.posts
	}
	b.executors[turns.Add(1)%2].ServeHTTP(w, r)
}

// newFleet is a site of two executors with this configuration, behind one public_url that has a path.
func newFleet(t *testing.T, text string) *site {
	t.Parallel()
	s := &site{Site: testsite.New(t, teststack.Shared(t)), front: &balancer{}}
	front := httptest.NewUnstartedServer(s.front)
	s.url = "http://" + front.Listener.Addr().String() + publicPath
	for i := range s.front.executors {
		executor := must.Get(url.Parse(s.start(text + "\npublic_url: " + s.url + "\n")))(t)
		s.front.executors[i] = &httputil.ReverseProxy{
			Rewrite: func(r *httputil.ProxyRequest) {
				r.Out.URL.Path = strings.TrimPrefix(r.In.URL.Path, publicPath)
				r.Out.URL.RawPath = strings.TrimPrefix(r.In.URL.RawPath, publicPath)
				r.SetURL(executor)
			},
			ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
				http.Error(w, err.Error(), http.StatusBadGateway)
			},
		}
	}
	front.Start()
	t.Cleanup(front.Close)
	s.bot, s.api = must.Get(apiclient.New(s.url, "support-bot"+tokenTail))(t), must.Get(apiclient.New(s.url, "lead"+tokenTail))(t)
	return s
}
