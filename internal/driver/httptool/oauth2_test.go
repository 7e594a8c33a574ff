package httptool_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/semelhq/semel/classifier"
)

// issuing numbers its tokens. More is further members of its answer.
func issuing(more string) http.HandlerFunc {
	var issued atomic.Int32
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprintf(w, `{"access_token": "issued-token-%03d"%s}`, issued.Add(1), more)
	}
}

func echoAuthorization(w http.ResponseWriter, r *http.Request) {
	_, _ = fmt.Fprintf(w, "%q", r.Header.Get("Authorization"))
}

func oauth2Tool(issuer *provider, secret string) string {
	return `http: {url: "BASE/pay", auth: {oauth2: {token_url: "` + issuer.URL + `", client_id: semel, client_secret: "` + secret + `", scopes: [a, b], params: {audience: pay}}}}`
}

func TestAttemptsAndLookupsShareOneToken(t *testing.T) {
	t.Parallel()
	issuer, p, elsewhere := serve(t, issuing(`, "expires_in": 3600`)), serve(t, echoAuthorization), serve(t, nil)
	driver := declare(t, p.URL, oauth2Tool(issuer, "client-secret")+`, lookup: {http: {url: "BASE/records"}, found: true}`)
	digest := prepare(t, driver, "{}").Digest()
	if n := len(issuer.requests()); n != 0 {
		t.Fatalf("Prepare fetched %d tokens", n)
	}
	var group sync.WaitGroup
	for range 20 {
		group.Go(func() {
			if reply := send(t, driver, "{}"); string(reply.Result) != `"Bearer [redacted]"` {
				t.Errorf("got %+v", reply)
			}
		})
	}
	group.Wait()
	driver.Lookup(t.Context(), callWith("{}"))
	for _, r := range p.requests() {
		if got := r.Header.Get("Authorization"); got != "Bearer issued-token-001" {
			t.Errorf("%s carried %q", r.URL, got)
		}
	}
	if asked := issuer.requests(); len(p.requests()) != 21 || len(asked) != 1 || asked[0].body != "audience=pay&grant_type=client_credentials&scope=a+b" {
		t.Errorf("%d requests, and the issuer saw %+v", len(p.requests()), asked)
	}
	if prepare(t, driver, "{}").Digest() != digest {
		t.Error("a token changed the digest")
	}

	declare(t, p.URL, oauth2Tool(issuer, "client-secret")+`, lookup: {http: {url: "`+elsewhere.URL+`"}, found: true}`).Lookup(t.Context(), callWith("{}"))
	if got := elsewhere.requests()[0].Header.Get("Authorization"); got != "" {
		t.Errorf("another origin got %q", got)
	}
}

func TestDigestCoversTheClient(t *testing.T) {
	t.Parallel()
	issuer := serve(t, nil)
	digest := func(secret, more string) classifier.Digest {
		return prepare(t, declare(t, issuer.URL, oauth2Tool(issuer, secret)+more), "{}").Digest()
	}
	if digest("one", "") == digest("two", "") || digest("one", ", account: a") != digest("two", ", account: a") {
		t.Error("the client's secret must count, unless an account is named")
	}
}

func TestRefusedTokenIsDroppedAndNothingResent(t *testing.T) {
	t.Parallel()
	var refuse atomic.Bool
	issuer, p := serve(t, issuing("")), serve(t, func(w http.ResponseWriter, _ *http.Request) {
		if refuse.Load() {
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	driver := declare(t, p.URL, oauth2Tool(issuer, "client-secret"))
	for i, want := range []struct {
		refuse  bool
		verdict classifier.Verdict
		tokens  int
	}{{false, classifier.Succeeded, 1}, {true, classifier.Transient, 1}, {true, classifier.Fatal, 2}, {false, classifier.Succeeded, 3}} {
		refuse.Store(want.refuse)
		if reply := send(t, driver, "{}"); reply.Verdict != want.verdict || len(issuer.requests()) != want.tokens || len(p.requests()) != i+1 {
			t.Errorf("attempt %d: %d tokens, %d requests and %+v", i+1, len(issuer.requests()), len(p.requests()), reply)
		}
	}
}

func TestExpiredTokensAreReplacedAndScrubbed(t *testing.T) {
	t.Parallel()
	issuer, p := serve(t, issuing(`, "expires_in": -1`)), serve(t, echoAuthorization)
	driver := declare(t, p.URL, oauth2Tool(issuer, "client-secret"))
	for i := range 40 {
		if reply := send(t, driver, "{}"); !reply.Scrubbed || len(issuer.requests()) != i+1 {
			t.Fatalf("attempt %d: %d tokens and %+v", i+1, len(issuer.requests()), reply)
		}
	}
}

func TestRetryAfterOfAnIssuerOrAProvider(t *testing.T) {
	t.Parallel()
	for _, status := range []int{http.StatusTooManyRequests, http.StatusForbidden} {
		busy := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", "90")
			w.WriteHeader(status)
		})
		for _, declaration := range []string{oauth2Tool(busy, "client-secret"), `http: {url: "BASE/pay"}`} {
			before := len(busy.requests())
			driver := declare(t, busy.URL, declaration+`, lookup: {http: {url: "BASE/records"}, found: true}`)
			reply, answer := send(t, driver, "{}"), driver.Lookup(t.Context(), callWith("{}"))
			if reply.Verdict != classifier.Transient || reply.RetryAfter != 90*time.Second || answer.RetryAfter != 90*time.Second || len(busy.requests()) != before+2 {
				t.Errorf("%d for %s: %+v and %+v, after %d requests", status, declaration, reply, answer, len(busy.requests())-before)
			}
		}
	}
}

func TestFailedFetchIsNotSent(t *testing.T) {
	t.Parallel()
	p := serve(t, nil)
	for _, c := range []struct {
		status  int
		body    string
		verdict classifier.Verdict
		want    string
	}{
		{401, `{"error": "invalid_client", "error_description": "not client-secret"}`, classifier.Fatal, "invalid_client not [redacted]"},
		{400, `{"error": "invalid_scope"}`, classifier.Fatal, "invalid_scope"},
		{400, `{"error": "temporarily_unavailable"}`, classifier.Transient, "status 400"},
		{503, "", classifier.Transient, "status 503"},
		{307, "", classifier.Transient, "status 307"},
		{200, "<html>", classifier.Transient, "held none"},
		{200, `{"access_token": "a\r\nb"}`, classifier.Transient, "does not fit"},
	} {
		issuer := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			w.Header().Set("Location", p.URL)
			w.WriteHeader(c.status)
			_, _ = fmt.Fprint(w, c.body)
		})
		reply := send(t, declare(t, p.URL, oauth2Tool(issuer, "client-secret")), "{}")
		if reply.Verdict != c.verdict || !reply.NotSent || !strings.Contains(reply.Detail, c.want) || len(p.requests()) > 0 {
			t.Errorf("%d %s: %d requests and %+v", c.status, c.body, len(p.requests()), reply)
		}
	}
}

func TestSecretGoesInTheFormIfTheHeaderIsRefused(t *testing.T) {
	t.Parallel()
	issue := issuing(`, "expires_in": -1`)
	issuer := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if _, _, basic := r.BasicAuth(); basic {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		issue(w, r)
	})
	driver := declare(t, serve(t, nil).URL, oauth2Tool(issuer, "client-secret"))
	first, second := send(t, driver, "{}"), send(t, driver, "{}")
	if first.Verdict != classifier.Succeeded || second.Verdict != classifier.Succeeded || len(issuer.requests()) != 3 {
		t.Errorf("%d fetches, %+v and %+v", len(issuer.requests()), first, second)
	}
}

func TestFetchEndsWithItsAttemptAlone(t *testing.T) {
	t.Parallel()
	var fetches atomic.Int32
	issue, stuck := issuing(""), make(chan struct{})
	issuer, p := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if fetches.Add(1) == 1 {
			close(stuck)
			<-r.Context().Done()
		}
		issue(w, r)
	}), serve(t, nil)
	driver := declare(t, p.URL, oauth2Tool(issuer, "client-secret"))
	ctx, cancel := context.WithCancel(t.Context())
	var group sync.WaitGroup
	group.Go(func() {
		if reply := prepare(t, driver, "{}").Send(ctx); reply.Verdict != classifier.Transient || !reply.NotSent {
			t.Errorf("the first attempt: %+v", reply)
		}
	})
	<-stuck
	group.Go(cancel)
	if reply := send(t, driver, "{}"); reply.Verdict != classifier.Succeeded || len(p.requests()) != 1 {
		t.Errorf("the second attempt: %d requests and %+v", len(p.requests()), reply)
	}
	group.Wait()
}

func TestBasic(t *testing.T) {
	t.Parallel()
	p := serve(t, func(w http.ResponseWriter, r *http.Request) {
		user, password, _ := r.BasicAuth()
		_, _ = fmt.Fprintf(w, `[%q, %q]`, user, password)
	})
	driver := declare(t, p.URL, `http: {url: BASE, auth: {basic: {user: account-1, password: "p:ss wörd@1"}}}, lookup: {http: {url: BASE}, found: true}`)
	const want = `["account-1", "[redacted]"]`
	if reply, answer := send(t, driver, "{}"), driver.Lookup(t.Context(), callWith("{}")); string(reply.Result) != want || string(answer.Result) != want {
		t.Errorf("got %s and %s", reply.Result, answer.Result)
	}
}
