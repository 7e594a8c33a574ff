package config

import (
	"encoding/base64"
	"net/http"
	"slices"
	"strings"

	"github.com/semelhq/semel/internal/driver/expr"
	"github.com/semelhq/semel/internal/driver/httptool"
	"github.com/semelhq/semel/internal/text/suggest"
	"github.com/semelhq/semel/tool"
)

func readHTTPTool(d *draft, v value) tool.Driver {
	before := len(v.problems)
	keyHeader := d.idempotency.get("header")
	spec := httptool.Spec{
		Call:        readEndpoint(v, requestScope, http.MethodPost),
		Keyed:       d.idempotency.given(),
		KeyHeader:   keyHeader.text(""),
		Account:     d.own.get("account").name(""),
		Reader:      d.reader,
		HasEvidence: d.tool.Contract.HasEvidence(),
	}
	spec.Call.KeyField = d.readKeyField(spec.Call.Body)
	if spec.Call.KeyField != "" && spec.Call.Encoding == httptool.None {
		d.idempotency.get("field").fail("would never reach the provider, because the request has no body; name a header, or place {{ key }} in the URL")
	}
	if err := httptool.CheckHeaderName(spec.KeyHeader); err != nil && keyHeader.given() {
		keyHeader.fail("%v", err)
	}
	if slices.Contains([]string{"Host", "Authorization", "Content-Type", "User-Agent"}, http.CanonicalHeaderKey(spec.KeyHeader)) {
		keyHeader.fail("%s has another job; name the header in which the provider looks for a key", keyHeader.written())
	}
	if readable := len(v.problems) == before && spec.Call.URL != nil; readable && spec.Keyed {
		if spec.KeyHeader == "" && !spec.Call.PlacesKey() {
			d.idempotency.fail("the key would never reach the provider, so a retry would be a second effect; name its header or its field, or place {{ key }} in the request")
		}
		if h, found := findHeader(v, spec.KeyHeader); found && !h.template(requestScope).Uses(expr.Key) {
			h.fail("is the idempotency header, so it must hold {{ key }}; remove it, and Semel sets it")
		}
	}
	if d.lookup.given() {
		request := d.lookup.get("http").required("say where to ask, as http: {url: …}")
		endpoint := readEndpoint(request, lookupScope, http.MethodGet)
		spec.Lookup = &endpoint
		if h, found := findHeader(request, spec.KeyHeader); found {
			h.fail("a lookup never sends the idempotency header, under which the provider would replay or store an answer; pass {{ key }} in another way")
		}
	}
	if len(v.problems) > before || spec.Call.URL == nil || spec.Lookup != nil && spec.Lookup.URL == nil {
		return nil
	}
	return httptool.New(spec)
}

func findHeader(endpoint value, name string) (value, bool) {
	for _, member := range endpoint.section().get("headers").members() {
		if strings.EqualFold(member.name, name) {
			return member.value, true
		}
	}
	return value{}, false
}

func readEndpoint(v value, scope *expr.Scope, method string) httptool.Endpoint {
	if !v.given() {
		return httptool.Endpoint{}
	}
	s := v.section()
	defer s.done()
	e := httptool.Endpoint{
		Method:   strings.ToUpper(s.get("method").text(method)),
		URL:      readURL(s.get("url").required("say where the request goes"), scope),
		Headers:  readHeaders(s.get("headers"), scope),
		Encoding: httptool.Encoding(s.get("encoding").oneOf(string(httptool.JSON), string(httptool.Form), string(httptool.None))),
	}
	readAuth(s.get("auth"), &e)
	e.TLS = readTLS(s.get("tls"))
	if e.TLS != nil && e.URL != nil && !e.URL.Secure() && e.OAuth2 == nil {
		s.get("tls").fail(tlsUnused)
	}
	if !slices.Contains(httptool.Methods, e.Method) {
		s.get("method").fail("cannot be %s; %s", s.get("method").written(), suggest.Hint(e.Method, httptool.Methods))
	}
	switch body := s.get("body"); {
	case body.is(nullKind):
		body.fail("has no value; remove it to send the arguments, or set encoding: none to send no body")
	case !body.given():
		if e.Method == http.MethodGet || e.Method == http.MethodHead {
			e.Encoding = httptool.None
		}
	case e.Encoding == httptool.None:
		body.fail("would never be sent with encoding: none; remove one of the two")
	default:
		e.Body = body.json(scope)
		if e.Encoding == httptool.Form && !mayBeObject(e.Body) {
			body.fail("a form is made from a mapping of names to values")
		}
	}
	return e
}

// mayBeObject is true of a mapping, and of one whole {{ … }}.
func mayBeObject(v expr.Value) bool {
	_, object := v.(expr.Object)
	template, _ := v.(expr.Template)
	return object || len(template) == 1
}

func readURL(v value, scope *expr.Scope) *httptool.URL {
	if !v.given() {
		return nil
	}
	template := v.template(scope)
	if last := len(template) - 1; last >= 0 { // a block scalar or a variable may end in a line break
		template[last].Text = strings.TrimRight(template[last].Text, " \r\n")
	}
	if !v.checkURLCredentials(template) {
		return nil
	}
	u, err := httptool.ParseURL(template)
	if err != nil {
		v.fail("%v", err)
		return nil
	}
	v.secrets.Add(u.Secrets()...)
	return u
}

func readHeaders(v value, scope *expr.Scope) (headers []httptool.Header) {
	seen := map[string]bool{}
	for _, member := range v.members() {
		name := http.CanonicalHeaderKey(member.name)
		template := member.required(`give the header a value, or ""`).template(scope)
		for _, part := range template {
			if part.Expanded {
				v.addHeaderSecret(part.Text)
			}
		}
		if text, constant := template.Constant(); constant && strings.HasSuffix(name, "Authorization") {
			v.addHeaderSecret(text)
		}
		header, err := httptool.NewHeader(member.name, template)
		switch {
		case err != nil:
			member.fail("%v", err)
		case seen[name]:
			member.fail("the header is repeated, since case does not matter in its name; give it once")
		}
		seen[name] = true
		headers = append(headers, header)
	}
	return headers
}

// addHeaderSecret also adds what follows a scheme such as Bearer, and what Basic
// encodes, because a provider echoes the credential and not the header.
func (l *loader) addHeaderSecret(text string) {
	text = strings.TrimSpace(text)
	scheme, credential, found := strings.Cut(text, " ")
	l.secrets.Add(text)
	if !found {
		return
	}
	credential = strings.TrimSpace(credential)
	l.secrets.Add(credential)
	if pair, err := base64.StdEncoding.DecodeString(credential); err == nil && strings.EqualFold(scheme, "Basic") {
		user, password, _ := strings.Cut(string(pair), ":")
		l.secrets.Add(string(pair), user, password)
	}
}
