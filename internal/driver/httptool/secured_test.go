package httptool_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/internal/config"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/tool"
)

func write(t *testing.T, folder, name, text string) {
	t.Helper()
	must.NoError(t, os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600))
}

func asPEM(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

// newIdentity is a self-signed client certificate and its key.
func newIdentity(t *testing.T, name string) (cert, key string) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must.NoError(t, err)
	template := &x509.Certificate{Subject: pkix.Name{CommonName: name}, NotAfter: time.Now().Add(time.Hour)}
	signed, err := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	must.NoError(t, err)
	der, err := x509.MarshalPKCS8PrivateKey(private)
	must.NoError(t, err)
	return asPEM("CERTIFICATE", signed), asPEM("PRIVATE KEY", der)
}

// guarded serves only these clients, and puts its own certificate in ca.pem.
func guarded(t *testing.T, folder string, version uint16, clients string, handle http.HandlerFunc) *provider {
	p := unstarted(t, handle)
	p.Config.ErrorLog = log.New(io.Discard, "", 0)
	p.TLS = &tls.Config{ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: x509.NewCertPool(), MaxVersion: version}
	p.TLS.ClientCAs.AppendCertsFromPEM([]byte(clients))
	p.StartTLS()
	write(t, folder, "ca.pem", "\ufeff"+strings.ReplaceAll(asPEM("CERTIFICATE", p.Certificate().Raw), "\n", "\r\n"))
	return p
}

// declareIn is declare for a configuration that lies in a folder.
func declareIn(t *testing.T, folder, base, declaration string) tool.Driver {
	t.Helper()
	c, err := config.Parse(filepath.Join(folder, "semel.yaml"), []byte("tools: {pay: {"+strings.ReplaceAll(declaration, "BASE", base)+"}}"))
	must.NoError(t, err)
	return c.Tools["pay"].Driver
}

func TestClientCertificates(t *testing.T) {
	t.Parallel()
	for _, version := range []uint16{tls.VersionTLS12, tls.VersionTLS13} {
		folder := t.TempDir()
		cert, key := newIdentity(t, "me")
		write(t, folder, "me.pem", cert+key)
		strangerCert, strangerKey := newIdentity(t, "stranger")
		write(t, folder, "stranger.pem", strangerCert+strangerKey)
		p := guarded(t, folder, version, cert, issuing(""))

		for _, settings := range []string{"{ca: ca.pem}", "{ca: ca.pem, cert: stranger.pem, key: stranger.pem}"} {
			driver := declareIn(t, folder, p.URL, "http: {url: BASE, tls: "+settings+"}")
			// The large body is still being written when the server gives up.
			for _, args := range []string{"{}", `{"a": "` + strings.Repeat("x", 1<<20) + `"}`} {
				if reply := send(t, driver, args); reply.Verdict != classifier.Fatal || !reply.NotSent || !strings.Contains(reply.Detail, "tls.cert") {
					t.Errorf("%s with %s and %d bytes: %+v", tls.VersionName(version), settings, len(args), reply)
				}
			}
		}
		if n := len(p.requests()); n > 0 {
			t.Errorf("the provider read %d refused requests", n)
		}

		driver := declareIn(t, folder, p.URL, `lookup: {http: {url: BASE}, found: true},
  http: {url: BASE, tls: {ca: ca.pem, cert: me.pem, key: me.pem}, auth: {oauth2: {token_url: BASE, client_id: a, client_secret: b}}}`)
		if reply, answer := send(t, driver, "{}"), driver.Lookup(t.Context(), callWith("{}")); reply.Verdict != classifier.Succeeded || answer.Finding != classifier.Found {
			t.Errorf("%s: %+v and %+v", tls.VersionName(version), reply, answer)
		}
	}
}

func TestHangUpAfterTheCertificateIsADoubt(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	cert, key := newIdentity(t, "me")
	write(t, folder, "me.pem", cert+key)
	p := guarded(t, folder, tls.VersionTLS13, cert, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	reply := send(t, declareIn(t, folder, p.URL, "http: {url: BASE, tls: {ca: ca.pem, cert: me.pem, key: me.pem}}"), "{}")
	if reply.Verdict != classifier.Unknown || reply.NotSent || len(p.requests()) != 1 {
		t.Errorf("%d requests and %+v", len(p.requests()), reply)
	}
}

func TestCertificateRotatesOnlyWithItsKey(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	oldCert, oldKey := newIdentity(t, "old")
	newCert, newKey := newIdentity(t, "new")
	write(t, folder, "me.pem", oldCert)
	write(t, folder, "me.key", oldKey)
	p := guarded(t, folder, tls.VersionTLS13, newCert, nil)
	text := "tools: {pay: {http: {url: '" + p.URL + "', tls: {ca: ca.pem, cert: me.pem, key: me.key}}}}"
	first := must.Get(config.Parse(filepath.Join(folder, "semel.yaml"), []byte(text)))(t)
	before := prepare(t, first.Tools["pay"].Driver, "{}").Digest()

	changed := map[string]string{filepath.Join(folder, "me.pem"): newCert}
	half, err := first.Rotate(changed)
	if half != nil || err == nil {
		t.Fatalf("with half of a pair: %v, %v", half, err)
	}
	must.Contain(t, err.Error(), "semel.yaml:1: tools.pay.http.tls.key: is not the private key of cert")
	changed[filepath.Join(folder, "me.key")] = newKey
	driver := must.Get(first.Rotate(changed))(t).Tools["pay"].Driver
	must.Equal(t, "the verdict with the new pair", send(t, driver, "{}").Verdict, classifier.Succeeded)
	if prepare(t, driver, "{}").Digest() == before {
		t.Error("another certificate left the digest as it was")
	}
}
