package config

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/semelhq/semel/internal/dev/must"
)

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

func TestACredentialAmongOAuth2ParamsIsASecret(t *testing.T) {
	t.Setenv("ASSERTION", "a-signed-assertion")
	t.Setenv("AUDIENCE", "https://pay.example")
	c := parse(t, `tools: {pay: {http: {url: "https://pay.example/", auth: {oauth2: {token_url: "https://id.example/", client_id: a, client_secret: b,
		params: {client_assertion: "${ASSERTION}", audience: "${AUDIENCE}"}}}}}}`)
	must.DeepEqual(t, c.Secrets.Scrub("a-signed-assertion for https://pay.example"), "[redacted] for https://pay.example")
}

func TestExpandHidesAPrivateKeyThatIsWrittenOut(t *testing.T) {
	t.Parallel()
	key, errKey := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must.DeepEqual(t, errKey, nil)
	signed, errCert := x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, key.Public(), key)
	encoded, errKey := x509.MarshalPKCS8PrivateKey(key)
	must.DeepEqual(t, errors.Join(errCert, errKey), nil)
	cert, private := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: encoded})
	path := filepath.Join(t.TempDir(), "semel.yaml")
	must.DeepEqual(t, os.WriteFile(path, fmt.Appendf(nil, `{nats: {url: "tls://n", tls: {cert: %[1]q, key: %[2]q}},
		tools: {pay: {http: {url: "https://pay.example/", tls: {cert: %[3]q, key: %[3]q}}}}}`, cert, private, string(cert)+string(private)), 0o600), nil)
	expanded, hidden, err := Expand(path)
	must.DeepEqual(t, []any{hidden, err}, []any{2, nil})
	holds(t, string(expanded), false, "PRIVATE KEY")
	holds(t, string(expanded), true, "BEGIN CERTIFICATE", "key: redacted-")
}
