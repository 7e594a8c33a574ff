package console_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/dev/must"
)

func TestSignIn(t *testing.T) {
	s := newSite(t)
	address := "/console/cases/" + s.held("large")
	v := s.visitor()
	form := v.open(address).is(200, "Sign in").lacks("large")
	inOrder(t, form.source, `type="password"`)
	wrong := form.press("Sign in", "token", "mistyped-secret").is(401, "No operator has this token")
	must.Equal(t, "the token is shown again", strings.Contains(wrong.source, "mistyped-secret"), false)
	form.press("Sign in", "token", "").is(401)
	form.press("Sign in", "token", "support-bot"+tokenTail).is(403, "an agent's token")
	form.press("Sign in", "token", strings.Repeat("x", 20<<10)).is(413, "too large")

	signedIn := wrong.press("Sign in", "token", " lead"+tokenTail+"\r\n").is(200, "Approve this call to pay?")
	cookie := signedIn.Request.Response.Cookies()[0]
	if !cookie.HttpOnly || cookie.SameSite != http.SameSiteLaxMode || cookie.Path != "/console" || cookie.Secure || strings.Contains(cookie.Value, tokenTail) {
		t.Errorf("the cookie is %s", cookie)
	}
	must.Equal(t, "the API's answer to a cookie", v.open("/v1/cases").StatusCode, 401)

	s.visitor().open("/console/sign-in?code=magic").is(200, "Inbox", "large")
	s.visitor().open("/console/sign-in?code=lead"+tokenTail).is(401, "no longer signs in")
	for _, next := range []string{"//elsewhere.test/console", "https://elsewhere.test/console", "/console/../healthz", "/console/%2e%2e/healthz", `/console/..\healthz`, "/consoles"} {
		must.Equal(t, "where "+next+" leads", form.press("Sign in", "token", "lead"+tokenTail, "next", next).Request.URL.String(), s.url+"/console")
	}
}

func TestASessionWorksOnEveryExecutorUntilItEnds(t *testing.T) {
	s := newSite(t)
	address := "/console/cases/" + s.held("large")
	lead, deputy, boss := s.as("lead"), s.as("deputy"), s.as("boss")
	form := lead.open(address)

	// Here the deputy has lost the role, and the boss has a new token.
	second := s.start(strings.NewReplacer("deputy"+tokenTail+", roles: [finance]", "deputy"+tokenTail+", roles: [support]", "boss"+tokenTail, "new"+tokenTail).Replace(configuration))
	lead.url, deputy.url, boss.url = second, second, second
	deputy.open(address).is(200, "You may not decide this")
	boss.open(address).is(200, "Sign in")
	form.press("Approve", "note", "fine").is(200, "Approved by lead")
	s.becomes("large", intent.Succeeded, 1, 1)

	home := must.Get(url.Parse(second + "/console"))(t)
	copied := lead.client.Jar.Cookies(home)
	lead.open("/console").press("Sign out").is(200, "Sign in")
	lead.client.Jar.SetCookies(home, copied)
	lead.open("/console").is(200, "Sign in")

	s.Exec("UPDATE {schema}.sessions SET expires_at = now()")
	deputy.open("/console").is(200, "Sign in")
	s.Exec("INSERT INTO {schema}.sessions SELECT sha256(n::text::bytea), now() + interval '1h', 'lead' FROM generate_series(1, 100) n")
	s.as("lead")
	var left int
	must.NoError(t, s.Pool(t).QueryRow(t.Context(), "SELECT count(*) FROM "+s.Namespace+".sessions").Scan(&left))
	must.Equal(t, "sessions", left, 100)
}

func TestAFormFromElsewhereIsRefused(t *testing.T) {
	s := newSite(t)
	address := "/console/cases/" + s.held("large")
	lead := s.as("lead")
	form := lead.open(address)
	for _, header := range []http.Header{
		{"Origin": {"https://elsewhere.test"}}, {"Origin": {"null"}}, {"Sec-Fetch-Site": {"cross-site"}}, {"Sec-Fetch-Site": {"same-site"}},
	} {
		lead.header = header
		form.press("Approve", "note", "fine").is(403, "came from another site")
		lead.send(http.MethodPost, "/console/sign-in", url.Values{"token": {"boss" + tokenTail}}).is(403, "came from another site")
	}
	lead.header = http.Header{}
	_, others := s.as("deputy").open(address).form("Approve")
	for _, token := range []string{"", others.Get("form_token")} {
		form.press("Approve", "note", "fine", "form_token", token).is(403, "not from your present sign-in")
	}
	action, values := form.form("Approve", "note", "fine")
	s.visitor().send(http.MethodPost, action, values).is(401, "You are not signed in")
	lead.open(action+"?"+values.Encode()).is(200, "Your decision")
	s.becomes("large", intent.Held, 0, 0)
}

func TestBehindAProxy(t *testing.T) {
	s := newSite(t)
	id := s.held("large")
	v := s.visitor()
	v.url = s.start(configuration + "public_url: https://ops.example/semel\n")
	v.client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	v.header = http.Header{"Origin": {"https://ops.example"}}
	answer := v.open("/semel/console/sign-in").press("Sign in", "token", "lead"+tokenTail)
	must.Equal(t, "where it leads", answer.Header.Get("Location"), "/semel/console")
	cookie := answer.Cookies()[0]
	must.Equal(t, "a secure cookie for the public path", cookie.Secure && cookie.Path == "/semel/console", true)
	v.client.Jar = nil
	v.header.Set("Cookie", cookie.Name+"="+cookie.Value)
	for _, path := range []string{"/semel/console", "/console"} {
		must.Equal(t, "the link at "+path, attribute(v.open(path).need("a", "Approval"), "href"), "/semel/console/cases/"+id)
	}
}
