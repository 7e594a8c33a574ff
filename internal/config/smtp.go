package config

import (
	"strings"
	"unicode"

	"github.com/semelhq/semel/internal/driver/expr"
	"github.com/semelhq/semel/internal/driver/smtptool"
	"github.com/semelhq/semel/tool"
)

func readSMTPTool(d *draft, v value) tool.Driver {
	if d.idempotency.given() {
		d.idempotency.fail("a mail server honors no key, so a retry would be a second mail; remove it")
	}
	if d.lookup.given() {
		d.lookup.fail("a mail server cannot be asked what it has sent; remove it")
	}
	d.idempotency.unread, d.lookup.unread = nil, nil
	s := v.section()
	defer s.done()
	subject := s.get("subject").required(`give the mail a subject, or ""`)
	spec := smtptool.Spec{
		Server:  readMailServer(s),
		From:    readAddresses(s.get("from").required("say who sends the mail")),
		To:      readAddresses(s.get("to")),
		Cc:      readAddresses(s.get("cc")),
		Bcc:     readAddresses(s.get("bcc")),
		ReplyTo: readAddresses(s.get("reply_to")),
		Subject: subject.template(requestScope),
		Text:    s.get("text").template(requestScope),
		HTML:    s.get("html").template(requestScope),
		Account: d.own.get("account").name(""),
		Reader:  d.reader,
	}
	spec.FixedFrom = spec.From != nil && !spec.From.Uses(expr.Args) && !spec.From.Uses(expr.Intent)
	if len(s.get("from").items()) > 1 {
		s.get("from").fail("must be one address, not a list")
	}
	if spec.To == nil && spec.Cc == nil && spec.Bcc == nil {
		s.get("to").fail("is missing; say who gets the mail")
	}
	if !s.get("text").given() && !s.get("html").given() {
		s.get("text").fail("is missing; give the mail text, html or both")
	}
	for _, part := range spec.Subject {
		if strings.ContainsFunc(part.Text, func(r rune) bool { return unicode.IsControl(r) && r != '\t' }) {
			subject.fail("holds a line break or another control character; write it on one line, or after >-")
		}
	}
	return smtptool.New(spec)
}

func readMailServer(s *section) (server smtptool.Server) {
	address := s.get("url").required("say which server takes the mail, such as smtp://mail.example:587")
	text := strings.TrimSpace(address.text(""))
	if match := userinfo.FindStringSubmatch(afterScheme(text)); match != nil {
		s.addEncoded(match[2])
	}
	server, err := smtptool.ParseURL(text)
	if strings.Contains(text, "{{") {
		address.fail("is never a template, since an agent could then choose who gets the password; remove the {{ }}")
	} else if err != nil && address.given() {
		address.fail("%v", err)
	}

	user, password := s.get("user"), s.get("password")
	if password.given() && server.Password != "" || user.given() && server.User != "" {
		address.fail("has credentials, and so do user and password; keep one of the two")
	}
	server.User = user.text(server.User)
	if password.given() {
		server.Password = password.credential()
	}
	switch {
	case server.User != "" && server.Password == "":
		password.fail("is missing; a user signs in with one")
	case server.User == "" && server.Password != "":
		user.fail("is missing; say whose password it is")
	}

	switch secure := s.get("tls"); {
	case !secure.is(boolKind):
		server.TLS = readTLS(secure)
	case secure.boolean(false):
		server.TLS = defaultTLS()
	case server.Implicit:
		secure.fail("cannot be false with smtps://; use smtp://")
	default:
		server.Plain = true
	}
	return server
}

// readAddresses is nil if none is given. It checks those that are fixed, which would otherwise fail every intent.
func readAddresses(v value) expr.Value {
	var list expr.List
	for _, item := range v.items() {
		template := item.required("give an address, or remove the item").template(requestScope)
		if text, constant := template.Constant(); constant && item.given() {
			if _, err := smtptool.ParseAddress(text); err != nil {
				item.fail("%v", err)
			}
		}
		list = append(list, template)
	}
	if list == nil {
		return nil
	}
	return list
}
