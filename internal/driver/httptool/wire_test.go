package httptool_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/internal/driver/expr"
	"github.com/semelhq/semel/internal/driver/httptool"
	"github.com/semelhq/semel/internal/driver/reply"
	"github.com/semelhq/semel/tool"
)

const keyed = `, idempotency: {header: Idempotency-Key, retention: 1h}`

func inDoubt(r tool.Reply) bool { return r.Verdict == classifier.Unknown && !r.NotSent }
func notSent(r tool.Reply) bool { return r.Verdict == classifier.Transient && r.NotSent }

func TestLostReplyOnAReusedConnectionIsNotResent(t *testing.T) {
	t.Parallel()
	for _, shape := range []string{"method: POST", "encoding: none", "method: GET", "method: PUT", "method: DELETE, encoding: none"} {
		for _, thenRefuse := range []bool{false, true} {
			var p *provider
			var seen sync.Map
			p = unstarted(t, func(_ http.ResponseWriter, r *http.Request) {
				if _, reused := seen.LoadOrStore(r.RemoteAddr, true); reused {
					if thenRefuse { // a hidden resend would end in "connection refused", after the effect
						_ = p.Listener.Close()
					}
					panic(http.ErrAbortHandler)
				}
			})
			p.Start()
			driver := declare(t, p.URL, `http: {url: "BASE", `+shape+`}`+keyed)
			got, sent := send(t, driver, `{}`), 1
			for ; got.Verdict == classifier.Succeeded && sent < 10; sent++ { // a slow machine may let a connection go stale
				got = send(t, driver, `{}`)
			}
			if !inDoubt(got) || len(p.requests()) != sent {
				t.Errorf("%s: %d attempts made %d requests, and gave %+v", shape, sent, len(p.requests()), got)
			}
		}
	}
}

func TestAResetByAnHTTP2ServerIsNotResent(t *testing.T) {
	t.Parallel()
	p := unstarted(t, func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Get("reset") == "true" {
			panic(http.ErrAbortHandler)
		}
	})
	p.EnableHTTP2, p.TLS = true, &tls.Config{NextProtos: []string{"h2", "http/1.1"}}
	p.StartTLS()
	template, _ := expr.NewScope(expr.Args).Template(expr.Part{Text: p.URL + "?reset={{ args.reset }}"})
	url, err := httptool.ParseURL(template)
	if err != nil {
		t.Fatal(err)
	}
	trust := p.Client().Transport.(*http.Transport).TLSClientConfig
	driver := httptool.New(httptool.Spec{Call: httptool.Endpoint{Method: "POST", URL: url, Encoding: httptool.JSON, TLS: trust}, Reader: &reply.Reader{}})
	first, second := send(t, driver, `{"reset":false}`), send(t, driver, `{"reset":true}`)
	if seen := p.requests(); first.Verdict != classifier.Succeeded || !inDoubt(second) || len(seen) != 2 || seen[1].ProtoMajor != 1 {
		t.Errorf("%+v, then %+v, in %d requests", first, second, len(seen))
	}
}

func TestStatusesAndRedirects(t *testing.T) {
	t.Parallel()
	p := serve(t, func(w http.ResponseWriter, r *http.Request) {
		status, _ := strconv.Atoi(r.URL.Path[1:])
		w.Header().Set("Location", "/200")
		w.WriteHeader(status)
	})
	driver := declare(t, p.URL, `http: {url: "BASE/{{ args.status }}"}`+keyed)
	cases := map[int]string{204: "succeeded", 301: "unknown", 302: "unknown", 303: "unknown", 307: "unknown", 308: "unknown",
		400: "semantic", 401: "fatal", 408: "unknown", 409: "unknown", 429: "transient", 503: "unknown"}
	for status, want := range cases {
		if got := send(t, driver, fmt.Sprintf(`{"status":%d}`, status)); got.Verdict.String() != want || got.Status != status || got.NotSent {
			t.Errorf("%d gave %+v", status, got)
		}
	}
	if len(p.requests()) != len(cases) {
		t.Errorf("%d attempts made %d requests", len(cases), len(p.requests()))
	}
	if got := send(t, declare(t, p.URL, `http: {url: "BASE/409"}`), `{}`); got.Verdict != classifier.Semantic {
		t.Errorf("409 with no key gave %+v", got)
	}
}

// frozen is a context whose timer has not fired, and whose deadline passes after it has been asked for some times.
type frozen struct {
	context.Context
	early *atomic.Int32
}

func (f frozen) Deadline() (time.Time, bool) {
	if f.early.Add(-1) >= 0 {
		return time.Now().Add(time.Hour), true
	}
	return time.Now().Add(-time.Millisecond), true
}

func TestNothingIsWrittenPastTheDeadline(t *testing.T) {
	t.Parallel()
	for _, early := range []int32{0, 1} { // with 1 only the check at the socket is left
		p := serve(t, nil)
		driver := declare(t, p.URL, `http: {url: "BASE"}`)
		send(t, driver, `{}`)
		ctx := frozen{t.Context(), new(atomic.Int32)}
		ctx.early.Store(early)
		got := prepare(t, driver, `{}`).Send(ctx)
		if p.Close(); !notSent(got) || len(p.requests()) != 1 {
			t.Errorf("%+v after %d requests", got, len(p.requests()))
		}
	}
}

func TestNoConnectionIsNotSent(t *testing.T) {
	t.Parallel()
	plain, untrusted := serve(t, nil), unstarted(t, nil)
	untrusted.Config.ErrorLog = log.New(io.Discard, "", 0)
	untrusted.StartTLS()
	closed := serve(t, nil)
	closed.Close()
	for base, want := range map[string]string{closed.URL: "refused", untrusted.URL: "certificate", "https" + plain.URL[4:]: "TLS"} {
		got := send(t, declare(t, strings.Replace(base, "//", "//u:pw1@", 1), `http: {url: "BASE/?token=t0k"}`), `{}`)
		if !notSent(got) || !strings.Contains(got.Detail, want) || strings.Contains(got.Detail, "pw1") || strings.Contains(got.Detail, "t0k") {
			t.Errorf("%s gave %+v", base, got)
		}
	}
	if n := len(plain.requests()) + len(untrusted.requests()); n != 0 {
		t.Errorf("%d requests arrived", n)
	}
}

func TestSilenceIsDoubt(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	p := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		cancel()
		<-r.Context().Done()
	})
	request := prepare(t, declare(t, p.URL, `http: {url: "BASE"}`), `{}`)
	traced := httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		ConnectStart: func(string, string) { t.Error("the context's values were used") },
		WroteHeaders: func() { t.Error("the context's values were used") },
	})
	if first, again := request.Send(traced), request.Send(t.Context()); !inDoubt(first) || !inDoubt(again) || len(p.requests()) != 1 {
		t.Errorf("%+v, then %+v, in %d requests", first, again, len(p.requests()))
	}
}

func TestBrokenBodies(t *testing.T) {
	t.Parallel()
	p := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/cut" {
			w.Header().Set("Content-Length", "100")
		}
		_, err := io.WriteString(w, `{"ok":true}`)
		for padding := strings.Repeat(" ", 1<<16); err == nil && r.URL.Path == "/endless"; {
			_, err = io.WriteString(w, padding)
		}
	})
	for _, path := range []string{"/cut", "/endless"} {
		if got := send(t, declare(t, p.URL+path, `http: {url: "BASE"}`), `{}`); got.Verdict != classifier.Succeeded || !got.Truncated {
			t.Errorf("%s with no rule gave %s, truncated %v", path, got.Verdict, got.Truncated)
		}
		for _, when := range []string{"response.body.ok == false", "response.text.contains('no')"} {
			if got := send(t, declare(t, p.URL+path, `http: {url: "BASE"}, classify: [{when: "`+when+`", verdict: semantic}]`), `{}`); !inDoubt(got) {
				t.Errorf("%s with %s gave %s", path, when, got.Verdict)
			}
		}
	}
}

// Connections are closed under the senders' feet. Whatever each attempt reports must be true.
func TestVerdictsAreTrueWhileConnectionsDie(t *testing.T) {
	t.Parallel()
	var p *provider
	var count atomic.Int32
	p = unstarted(t, func(w http.ResponseWriter, r *http.Request) {
		if count.Add(1)%25 == 0 {
			go p.CloseClientConnections()
		}
		_, _ = io.WriteString(w, r.URL.Path[1:])
	})
	p.Start()
	driver := declare(t, p.URL, `http: {url: "BASE/{{ args.n }}", encoding: none}`+keyed)
	const senders, each = 8, 100
	var replies [senders * each]tool.Reply
	var group sync.WaitGroup
	for sender := range senders {
		group.Go(func() {
			for n := sender * each; n < (sender+1)*each; n++ {
				replies[n] = send(t, driver, fmt.Sprintf(`{"n":%d}`, n))
			}
		})
	}
	group.Wait()
	p.Close()
	arrived := map[string]int{}
	for _, r := range p.requests() {
		arrived[r.URL.Path[1:]]++
	}
	for i, got := range replies {
		n := strconv.Itoa(i)
		if arrived[n] > 1 || got.NotSent && arrived[n] > 0 || got.Verdict == classifier.Succeeded && (arrived[n] != 1 || string(got.Result) != n) {
			t.Errorf("attempt %s arrived %d times, and gave %+v", n, arrived[n], got)
		}
	}
}

func BenchmarkAttempt(b *testing.B) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, `{"id":"re_1"}`) }))
	defer server.Close()
	driver := declare(b, server.URL, `http: {url: "BASE/pay", headers: {Authorization: Bearer 0123456789, X-Ref: "{{ key }}"}}, reference: response.body.id`+keyed)
	b.ReportAllocs()
	for b.Loop() {
		if got := prepare(b, driver, `{"order":"a","amount":100}`).Send(b.Context()); got.Reference != "re_1" {
			b.Fatal(got)
		}
	}
}
