package config

import (
	"net/url"
	"slices"
	"strings"

	"github.com/semelhq/semel/internal/driver/httptool"
	"github.com/semelhq/semel/internal/driver/secret"
)

func readAuth(v value, e *httptool.Endpoint) {
	if !v.given() {
		return
	}
	s := v.section()
	defer s.done()
	switch basic, oauth2 := s.get("basic"), s.get("oauth2"); {
	case basic.given() == oauth2.given():
		v.fail("needs exactly one of basic and oauth2; a fixed token goes in headers")
	case e.Authorizes():
		v.fail("sets the Authorization header, and so do headers or the URL's credentials; keep one of them")
	case basic.given():
		e.Headers = append(e.Headers, readBasic(basic))
	default:
		e.OAuth2 = readOAuth2(oauth2)
	}
}

func readBasic(v value) httptool.Header {
	s := v.section()
	defer s.done()
	user := s.get("user").required("say who signs in").text("")
	password := s.get("password").required(`give the password, or "" if the user is the key`).text("")
	if strings.Contains(user, ":") {
		s.get("user").fail("cannot hold a colon, which ends the user's name")
	}
	// A provider that takes its key as the user wants no password, or an "x".
	v.secrets.Add(password, user+":"+password)
	if len(password) <= 1 {
		v.secrets.Add(user)
	}
	return httptool.Basic(user, password)
}

func readOAuth2(v value) *httptool.OAuth2 {
	s := v.section()
	defer s.done()
	address := s.get("token_url").required("say where tokens come from")
	o := &httptool.OAuth2{
		Name:         v.path,
		TokenURL:     strings.TrimSpace(address.text("")),
		ClientID:     s.get("client_id").required("say who signs in").text(""),
		ClientSecret: s.get("client_secret").required("give the client's secret").credential(),
		Params:       url.Values{},
		TLS:          readTLS(s.get("tls")),
	}
	if strings.Contains(o.TokenURL, "{{") {
		address.fail("is never a template, since every intent shares the token; remove the {{ }}")
	}
	if address.webURL(o.TokenURL) != nil {
		readURL(address, requestScope) // for its secrets
	}
	for _, scope := range s.get("scopes").items() {
		o.Scopes = append(o.Scopes, strings.Fields(scope.text(""))...)
	}
	for _, param := range s.get("params").members() {
		if slices.Contains([]string{"scope", "client_id", "client_secret"}, param.name) {
			param.fail("has a key of its own under oauth2; give it there")
		}
		if secret.IsCredentialName(param.name) {
			param.addExpandedSecrets()
		}
		o.Params.Set(param.name, param.required("give it a value").text(""))
	}
	return o
}
