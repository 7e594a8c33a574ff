package console_test

import (
	"cmp"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/html"

	"github.com/semelhq/semel/internal/dev/must"
)

// A visitor is a browser with no script.
type visitor struct {
	t      testing.TB
	url    string
	client *http.Client
	// header goes with every request.
	header http.Header
}

func (s *site) visitor() *visitor {
	return &visitor{s.T, s.url, &http.Client{Jar: must.Get(cookiejar.New(nil))(s.T)}, http.Header{}}
}

func (s *site) as(operator string) *visitor {
	s.T.Helper()
	v := s.visitor()
	v.open("/console").press("Sign in", "token", operator+tokenTail).is(200, "Inbox")
	return v
}

// A page is a response, after any redirects.
type page struct {
	*visitor
	*http.Response
	source string
	root   *html.Node
}

func (v *visitor) open(path string) *page { return v.send(http.MethodGet, path, nil) }

func (v *visitor) send(method, path string, form url.Values) *page {
	v.t.Helper()
	p := v.exchange(method, path, form)
	p.root = must.Get(html.Parse(strings.NewReader(p.source)))(v.t)
	return p
}

// exchange leaves the page unparsed.
func (v *visitor) exchange(method, path string, form url.Values) *page {
	v.t.Helper()
	// A test's paths leave out that of public_url, and a page's links have it.
	path = strings.TrimPrefix(path, must.Get(url.Parse(v.url))(v.t).Path)
	request := must.Get(http.NewRequestWithContext(v.t.Context(), method, v.url+path, strings.NewReader(form.Encode())))(v.t)
	request.Header = v.header.Clone()
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := v.client.Do(request)
	must.NoError(v.t, err)
	defer func() { _ = response.Body.Close() }()
	return &page{visitor: v, Response: response, source: string(must.Get(io.ReadAll(response.Body))(v.t))}
}

func attribute(n *html.Node, name string) string {
	for _, a := range n.Attr {
		if a.Key == name {
			return a.Val
		}
	}
	return ""
}

func rawText(n *html.Node) string {
	var text strings.Builder
	for part := range n.Descendants() {
		if part.Type == html.TextNode {
			text.WriteString(part.Data)
		}
	}
	return text.String()
}

func textOf(n *html.Node) string { return strings.Join(strings.Fields(rawText(n)), " ") }

// find returns the first element of a kind whose text begins so, or nil.
func (p *page) find(tag, text string) *html.Node {
	for n := range p.root.Descendants() {
		if n.Type == html.ElementNode && n.Data == tag && strings.HasPrefix(textOf(n), text) {
			return n
		}
	}
	return nil
}

func (p *page) need(tag, text string) *html.Node {
	p.t.Helper()
	n := p.find(tag, text)
	if n == nil {
		p.t.Fatalf("no <%s> says %q in:\n%s", tag, text, textOf(p.root))
	}
	return n
}

// is wants this status, and these words in order.
func (p *page) is(status int, words ...string) *page {
	p.t.Helper()
	text := textOf(p.need("main", ""))
	if p.StatusCode != status {
		p.t.Fatalf("%s: got %d, want %d:\n%s", p.Request.URL, p.StatusCode, status, text)
	}
	inOrder(p.t, text, words...)
	return p
}

func (p *page) lacks(words ...string) *page {
	p.t.Helper()
	for _, word := range words {
		if text := textOf(p.need("main", "")); strings.Contains(text, word) {
			p.t.Errorf("%q should not be in:\n%s", word, text)
		}
	}
	return p
}

func (p *page) follow(label string) *page {
	p.t.Helper()
	return p.open(attribute(p.need("a", label), "href"))
}

// form gives what a button would send, once these names have these values.
func (p *page) form(label string, typed ...string) (action string, values url.Values) {
	p.t.Helper()
	return p.formOf(p.need("button", label), typed...)
}

func formAround(n *html.Node) *html.Node {
	for n.Data != "form" {
		n = n.Parent
	}
	return n
}

func (p *page) formOf(button *html.Node, typed ...string) (action string, values url.Values) {
	values = url.Values{}
	form := formAround(button)
	for n := range form.Descendants() {
		switch name := attribute(n, "name"); {
		case n.Data == "option" && slices.ContainsFunc(n.Attr, func(a html.Attribute) bool { return a.Key == "selected" }):
			values.Set(attribute(n.Parent, "name"), cmp.Or(attribute(n, "value"), rawText(n)))
		case name == "":
		case n.Data == "textarea":
			values.Set(name, rawText(n))
		case n == button || n.Data == "input" && attribute(n, "type") != "checkbox":
			values.Set(name, attribute(n, "value"))
		}
	}
	for i := 0; i < len(typed); i += 2 {
		values.Set(typed[i], typed[i+1])
	}
	return attribute(form, "action"), values
}

func (p *page) press(label string, typed ...string) *page {
	p.t.Helper()
	action, values := p.form(label, typed...)
	if attribute(formAround(p.need("button", label)), "method") != "post" {
		return p.open(action + "?" + values.Encode())
	}
	return p.send(http.MethodPost, action, values)
}

// forge posts what no page offers the visitor, with the token of their session.
func (v *visitor) forge(path string, typed ...string) *page {
	v.t.Helper()
	_, values := v.open("/console").form("Sign out", typed...)
	return v.send(http.MethodPost, path, values)
}
