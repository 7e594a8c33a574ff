package config

import (
	"crypto/tls"
	"crypto/x509"
	"strings"
	"time"
)

const (
	tlsUnused     = "would never be used with an http:// URL; use https://, or remove it"
	noCertificate = "holds no certificate; give a PEM file, which has a line BEGIN CERTIFICATE"
)

func defaultTLS() *tls.Config { return &tls.Config{MinVersion: tls.VersionTLS12} }

// readTLS is nil if the section is not given.
func readTLS(v value) *tls.Config {
	if !v.given() {
		return nil
	}
	s := v.section()
	defer s.done()
	config := defaultTLS()
	if ca := s.get("ca"); ca.given() {
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(ca.pem()) {
			ca.fail(noCertificate)
		}
	}
	if s.get("cert").given() || s.get("key").given() {
		if pair := readKeyPair(s); pair != nil {
			config.Certificates = []tls.Certificate{*pair}
		}
	}
	return config
}

// readListenerTLS is nil if the section is not there. One whose keys were commented out must not turn TLS off.
func readListenerTLS(v value) *tls.Certificate {
	if v.node == nil || v.node.reported {
		return nil
	}
	s := v.section()
	defer s.done()
	pair := readKeyPair(s)
	if pair != nil && time.Now().After(pair.Leaf.NotAfter) {
		s.get("cert").warn("expired on %s, so clients will refuse it; renew it", pair.Leaf.NotAfter.Format(time.DateOnly))
	}
	return pair
}

// readKeyPair is nil unless cert and key make a pair.
func readKeyPair(s *section) *tls.Certificate {
	cert, key := s.get("cert"), s.get("key")
	before := len(s.problems)
	chain := cert.required("a key goes with its certificate").pem()
	private := key.required("a certificate goes with its private key, which may be in the same file").pem()
	if len(s.problems) > before {
		return nil
	}
	switch pair, err := tls.X509KeyPair(chain, private); {
	case err == nil:
		return &pair
	case !x509.NewCertPool().AppendCertsFromPEM(chain):
		cert.fail(noCertificate)
	case strings.Contains(string(private), "ENCRYPTED"):
		key.fail("is protected by a passphrase; save it without one, as `openssl pkey` does")
	default:
		key.fail("is not the private key of cert, in PEM (%v)", err)
	}
	return nil
}

// pem is the text of the file that a value names, or the value itself if ${…} has brought that text in.
func (v value) pem() []byte {
	text := v.text("")
	if !v.given() || strings.Contains(text, "-----BEGIN ") {
		return []byte(text)
	}
	text, err := v.fileText(text)
	switch {
	case err == nil:
	case v.text("") != v.node.text: // the error would quote what was brought in, which may be a key
		v.fail("%s is neither PEM nor the path of a file that can be read", v.written())
	default:
		v.fail("cannot be read: %v; a relative path starts at the configuration's folder", err)
	}
	return []byte(text)
}
