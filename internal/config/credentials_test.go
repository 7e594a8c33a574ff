package config

import "testing"

func TestBadCredentialsAndMailTools(t *testing.T) {
	t.Parallel()
	const (
		web    = `http: {url: "https://pay.example/", `
		client = `token_url: "https://id.example/", client_id: a, client_secret: b`
		mail   = `smtp: {from: a@example.com, to: b@example.com, subject: s, text: t, `
		server = `url: "smtp://mail.example"`
	)
	for declaration, want := range map[string]string{
		web + "auth: {}}":                                                                "exactly one of basic and oauth2",
		web + "auth: {basic: {user: a}}}":                                                "password: is missing",
		web + `auth: {basic: {user: "a:b", password: c}}}`:                               "colon",
		web + "headers: {authorization: x}, auth: {oauth2: {" + client + "}}}":           "keep one of them",
		web + "auth: {oauth2: {token_url: id.example, client_id: a, client_secret: b}}}": "token_url: must be a URL",
		web + "auth: {oauth2: {" + client + ", params: {scope: a}}}}":                    "a key of its own",
		web + "\n  tls: {ca: nowhere.pem}}":                                              "semel.yaml:2: tools.pay.http.tls.ca: cannot be read",
		web + "tls: {ca: tls.go}}":                                                       "holds no certificate",
		web + "tls: {cert: tls.go}}":                                                     "key: is missing",
		web + "tls: {cert: tls.go, key: tls.go}}":                                        "cert: holds no certificate",
		`http: {url: "http://pay.example/", tls: {}}`:                                    "never be used",
		mail + server + "}, idempotency: {header: K, retention: 1h}":                     "honors no key",
		mail + server + "}, lookup: {found: true}":                                       "cannot be asked",
		mail + server + ", user: a}":                                                     "password: is missing",
		mail + server + `, cc: "a@example.com, b@example.com"}`:                          "cc: \"a@example.com, b@example.com\" holds more than one",
		mail + `url: "mail.example:587"}`:                                                "smtp:// or smtps://",
		mail + `url: "smtp://{{ args.host }}"}`:                                          "never a template",
		mail + `url: "smtps://mail.example", tls: false}`:                                "cannot be false",
		"smtp: {" + server + ", from: a@example.com, subject: s, text: t}":               "to: is missing",
		"smtp: {" + server + ", from: a@example.com, to: b@example.com, subject: s}":     "text, html or both",
	} {
		refused(t, "tools: {pay: {"+declaration+"}}", want)
	}
}
