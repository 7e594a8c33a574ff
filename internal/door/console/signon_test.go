//go:build oidc

package console_test

import (
	"bufio"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/servertest"
	"github.com/semelhq/semel/internal/server"
)

const signOnConfiguration = `
public_url: PUBLIC
sso:
  issuer: ISSUER
  client_id: semel
  client_secret: client-secret-0123456789
  scopes: [email, profile, groups]
  groups:
    payments: {roles: [finance]}
    recharges: {roles: [finance], tools: [recharge]}
    auditors: {}
`

// A signOnSite has a certified provider, and a proxy that serves executors in turn below /semel.
type signOnSite struct {
	*site
	issuer, proxy string
	stopProvider  func()
	executors     atomic.Pointer[[]*servertest.Executor]
}

func newSignOnSite(t *testing.T) *signOnSite {
	s := &signOnSite{site: newSite(t)}
	var turn atomic.Int64
	proxy := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		executors := *s.executors.Load()
		address, _ := url.Parse(executors[turn.Add(1)%int64(len(executors))].URL) // It came from a listener.
		r.SetURL(address)
	}})
	t.Cleanup(proxy.Close)
	s.proxy = proxy.URL

	provider := exec.CommandContext(t.Context(), "testdata/provider/node_modules/.bin/node", "testdata/provider/provider.js", s.proxy+"/semel/console/sign-on/callback")
	must.Get(provider.StdinPipe())(t)
	lines := bufio.NewScanner(must.Get(provider.StdoutPipe())(t))
	if err := provider.Start(); err != nil {
		t.Fatalf("%v; run .ci/oidc to install what this test needs", err)
	}
	s.stopProvider = func() {
		_ = provider.Process.Kill() // It may have ended.
		_ = provider.Wait()
	}
	t.Cleanup(s.stopProvider)
	for !strings.HasPrefix(s.issuer, "http://") {
		if !lines.Scan() {
			t.Fatal("the provider ended before it listened")
		}
		s.issuer = lines.Text()
	}
	return s
}

// serve puts new executors behind the proxy. Each pair of changes is a text of the configuration, and what replaces it.
func (s *signOnSite) serve(n int, changes ...string) (executors []*servertest.Executor) {
	text := strings.NewReplacer(changes...).Replace(signOnConfiguration + configuration)
	text = strings.NewReplacer("PUBLIC", s.proxy+"/semel", "ISSUER", s.issuer, "PROVIDER", s.Provider.URL()).Replace(text)
	for range n {
		cfg := servertest.Config(s.T, s.Stack, text)
		cfg.Database.MaxConns = 4
		e := servertest.Host(s.T, cfg, server.Options{})
		e.AwaitReady()
		executors = append(executors, e)
	}
	s.executors.Store(&executors)
	return executors
}

// atProvider opens a page of the console in a new browser, and follows its link to the provider.
func (s *signOnSite) atProvider(path string) *page {
	s.T.Helper()
	v := s.visitor()
	v.url = ""
	p := v.open(s.proxy+"/semel/console"+path).follow("Use single sign-on").is(200, "Provider")
	v.url = s.issuer
	return p
}

func (s *signOnSite) signOn(path, claims string) *page {
	s.T.Helper()
	p := s.atProvider(path).press("Continue", "claims", claims)
	p.url = s.proxy
	return p
}

func person(subject, address string, groups ...string) string {
	claims, _ := json.Marshal(map[string]any{"sub": subject, "email": address, "email_verified": true, "groups": groups})
	return string(claims)
}

func (p *page) isSignedInAs(who string) *page {
	p.t.Helper()
	must.Equal(p.t, "the visitor", strings.TrimSuffix(textOf(p.is(200).need("form", "")), " Sign out"), who)
	return p
}

func TestSignOnGivesRolesByGroup(t *testing.T) {
	s := newSignOnSite(t)
	executors := s.serve(2)
	held := "/cases/" + s.held("big")

	// One group gives the role for another tool, and the other lets this one be read.
	mixed := s.signOn(held, person("2", "mixed@example.com", "recharges", "auditors")).isSignedInAs("sso:mixed@example.com (finance)")
	_, form := mixed.form("Sign out", "decision", "approve", "note", "why not")
	mixed.send(http.MethodPost, "/semel/console"+held, form).is(403)
	s.signOn(held, person("3", "narrow@example.com", "recharges")).is(404)
	s.signOn(held, person("4", "guest@example.com", "guests")).is(403, "You are in no group").open("/semel/console").is(200, "Sign in")
	s.signOn(held, `{}`).is(401, "access_denied")
	s.WantCounts("big", 0, 0)

	payer := s.signOn(held, person("1", "Payer@example.com", "payments", "guests")).isSignedInAs("sso:payer@example.com (finance)")
	payer.press("Approve", "note", "checked").is(200, "sso:payer@example.com")
	s.becomes("big", intent.Succeeded, 1, 1)

	var issued []string
	must.NoError(t, json.Unmarshal(must.Get(servertest.Send(t.Context(), "GET", s.issuer+"/issued", "", ""))(t).Body, &issued))
	must.Equal(t, "the codes and tokens of four people", len(issued), 12)
	var kept string
	must.NoError(t, s.DB.QueryRow(t.Context(), "SELECT (SELECT json_agg(s) FROM "+s.Namespace+".sessions s)::text || (SELECT json_agg(p) FROM "+s.Namespace+".people p)::text").Scan(&kept))
	kept += executors[0].Logged() + executors[1].Logged()
	for _, secret := range append(issued, "client-secret") {
		if strings.Contains(kept, secret) {
			t.Errorf("%s is stored or logged", secret)
		}
	}

	// A new configuration holds for those who are signed in, and needs no provider. Nor does a token.
	s.stopProvider()
	s.serve(1, "payments: {roles: [finance]}", "payments: {roles: [support]}", "auditors:", "others:", "recharges:", "more:")
	payer.open("/semel/console").isSignedInAs("sso:payer@example.com (support)").press("Sign out").is(200, "Sign in")
	mixed.open("/semel/console").is(200, "Sign in").open("/semel/console/sign-on").is(502, "no usable answer").
		press("Sign in", "token", "lead"+tokenTail).isSignedInAs("lead (finance)")
}

func TestSignOnGivesOnePersonOneName(t *testing.T) {
	s := newSignOnSite(t)
	s.serve(1)
	first := s.signOn("", person("1", "one@example.com", "payments")).isSignedInAs("sso:one@example.com (finance)")
	s.signOn("", person("1", "renamed@example.com", "payments")).isSignedInAs("sso:one@example.com (finance)")
	s.signOn("", person("2", "one@example.com", "payments")).is(403, "Another account has had your name", `"2"`)
	s.signOn("", `{"sub":"3","email":"three@example.com","groups":"payments"}`).is(403, "no verified address")

	s.serve(1, "lead: {", `lead: {sso: "1", `, "  scopes:", "  name_claim: preferred_username\n  scopes:")
	first.open("/semel/console").is(200, "Sign in")
	s.signOn("", person("1", "one@example.com", "payments")).isSignedInAs("lead (finance)")
	s.signOn("", `{"sub":"3","preferred_username":"deputy","groups":"auditors"}`).isSignedInAs("sso:deputy (no role)")
}

func TestSignOnEndsOnlyWhereItBegan(t *testing.T) {
	s := newSignOnSite(t)
	s.serve(1)
	// callback signs on as far as the provider's answer, after a change to what the provider is asked.
	callback := func(change func(asked url.Values)) (*visitor, *url.URL) {
		v := s.visitor()
		v.url = ""
		v.client.CheckRedirect = func(r *http.Request, _ []*http.Request) error {
			if r.URL.Path == "/auth" {
				asked := r.URL.Query()
				change(asked)
				r.URL.RawQuery = asked.Encode()
			}
			if strings.HasSuffix(r.URL.Path, "/callback") {
				return http.ErrUseLastResponse
			}
			return nil
		}
		action, form := v.open(s.proxy+"/semel/console/sign-on?next=//example.com").form("Continue", "claims", person("1", "one@example.com", "payments"))
		return v, must.Get(v.send(http.MethodPost, s.issuer+action, form).Location())(t)
	}
	own, address := callback(func(url.Values) {})
	other, othersAddress := callback(func(url.Values) {})
	stranger := s.visitor()
	stranger.url = ""
	stranger.open(address.String()).is(400, "cannot be finished")
	other.open(address.String()).is(400, "cannot be finished")

	// With the right state, another browser still lacks the verifier of this code.
	swapped := othersAddress.Query()
	swapped.Set("code", address.Query().Get("code"))
	othersAddress.RawQuery = swapped.Encode()
	other.open(othersAddress.String()).is(502, "no usable answer")

	own.open(address.String()).is(200, "Inbox")
	own.open(address.String()).is(400, "cannot be finished")

	v, address := callback(func(asked url.Values) { asked.Set("nonce", "another") })
	v.open(address.String()).is(502, "no usable answer")
	inOrder(t, (*s.executors.Load())[0].Logged(), "invalid_grant", "its nonce is not that of this sign-on")
}
