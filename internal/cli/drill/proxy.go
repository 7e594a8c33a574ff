package drill

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

// A proxy stands between a worker and its provider. Requests hold credentials, so it keeps and logs nothing of them.
type proxy struct {
	forward  *httputil.ReverseProxy
	basePath string
	// unreachable is why the provider last gave no answer.
	unreachable atomic.Pointer[error]

	mu sync.Mutex
	// current is the watch on the only attempt that is running, or nil.
	current *watch
	// ended are the earlier watches, whose functions may still be retrying.
	ended []*watch
}

// A watch is what the proxy saw of one attempt.
type watch struct {
	key, value string
	// loseReply breaks the connection after the first write. Otherwise that is answered with a 500.
	loseReply bool
	// writes counts the requests that may have an effect, and keyed those of them that held the key.
	writes, keyed int
	// status is the provider's real answer to the first write, or 0 if it has given none.
	status int
}

func newProxy(provider string) (*proxy, error) {
	base, err := url.Parse(provider)
	if err != nil || base.Scheme != "http" && base.Scheme != "https" || base.Host == "" || base.User != nil || base.RawQuery != "" {
		return nil, errors.New("--provider is not a base URL; give one with no password or query, such as https://sandbox.pay.example/v1")
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	// On a connection that has been used before, the transport may itself send a request twice.
	transport.DisableKeepAlives = true
	origin := &url.URL{Scheme: base.Scheme, Host: base.Host}
	p := &proxy{basePath: base.EscapedPath()}
	p.forward = &httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.SetURL(origin) },
		Transport: transport,
		ErrorLog:  log.New(io.Discard, "", 0),
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			p.unreachable.Store(&err)
			http.Error(w, "the drill got no answer from the provider", http.StatusBadGateway)
		},
	}
	return p, nil
}

// during watches the requests that come while run does. No other job may run meanwhile.
func (p *proxy) during(w watch, run func()) watch {
	p.mu.Lock()
	p.current = &w
	p.mu.Unlock()
	run()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.current, p.ended = nil, append(p.ended, &w)
	return w
}

func (p *proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodGet || r.Method == http.MethodHead || r.Method == http.MethodOptions {
		p.forward.ServeHTTP(w, r)
		return
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
	if err != nil {
		http.Error(w, "the drill cannot read the request; send at most 16 MiB", http.StatusRequestEntityTooLarge)
		return
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	switch watched, first := p.countWrite(fmt.Sprint(r.URL, r.Header, string(body))); {
	case watched == nil:
		p.forward.ServeHTTP(w, r)
	case first:
		p.spoilReply(w, r, watched)
	default:
		// An SDK does not retry a 400, so the attempt ends soon.
		http.Error(w, "the drill passes on only one write of this attempt", http.StatusBadRequest)
	}
}

// countWrite gives the watch that a request falls under, if there is one.
func (p *proxy) countWrite(request string) (watched *watch, first bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	late := slices.IndexFunc(p.ended, func(w *watch) bool { return strings.Contains(request, w.key) || strings.Contains(request, w.value) })
	if late >= 0 {
		return p.ended[late], false
	}
	if p.current == nil {
		return nil, false
	}
	p.current.writes++
	if strings.Contains(request, p.current.key) {
		p.current.keyed++
	}
	return p.current, p.current.writes == 1
}

// spoilReply lets the provider answer a request, and keeps the answer from the worker.
func (p *proxy) spoilReply(w http.ResponseWriter, r *http.Request, watched *watch) {
	forward := *p.forward
	forward.ModifyResponse = func(response *http.Response) error {
		p.mu.Lock()
		defer p.mu.Unlock()
		watched.status = response.StatusCode
		return errors.New("the reply is withheld")
	}
	forward.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) {
		if watched.loseReply {
			panic(http.ErrAbortHandler) // The server closes the connection.
		}
		http.Error(w, "the drill withheld the provider's answer", http.StatusInternalServerError)
	}
	forward.ServeHTTP(w, r)
}
