package teststack

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"

	"github.com/semelhq/semel/internal/dev/must"
)

// A Login is the files that a [Secured] stack's NATS demands.
type Login struct {
	Creds, CA, Cert, Key string

	account nkeys.KeyPair
}

// Secured returns the shared PostgreSQL with a NATS of this test's own, which
// wants a user's JWT and a client certificate. The stack's own clients have both, and NATS is nil.
func Secured(t testing.TB) (*Stack, *Login) {
	t.Helper()
	s, folder := *Shared(t), t.TempDir()
	login := &Login{
		Creds: filepath.Join(folder, "user.creds"), CA: filepath.Join(folder, "ca.pem"),
		Cert: filepath.Join(folder, "me.pem"), Key: filepath.Join(folder, "me.key"),
	}
	options := &server.Options{
		Host: "127.0.0.1", Port: FreePort(t), JetStream: true, StoreDir: folder, NoSigs: true, NoLog: true,
		TLSConfig: login.certify(t), TLSVerify: true, TLSTimeout: patience.Seconds(), AuthTimeout: patience.Seconds(),
	}
	login.trust(t, options)
	must.Succeed(t, "write the credentials", os.WriteFile(login.Creds, login.NewUser(t, time.Time{}), 0o600))

	s.NATSURL, s.NATS = startBroker(t, options), nil
	s.login = []nats.Option{nats.UserCredentials(login.Creds), nats.RootCAs(login.CA), nats.ClientCert(login.Cert, login.Key)}
	return &s, login
}

// NewUser returns the text of a credentials file. With the zero time it never expires.
func (l *Login) NewUser(t testing.TB, expires time.Time) []byte {
	t.Helper()
	key, public := newKey(t, nkeys.PrefixByteUser)
	claims := jwt.NewUserClaims(public)
	if !expires.IsZero() {
		claims.Expires = expires.Unix()
	}
	token, err := claims.Encode(l.account)
	must.Succeed(t, "sign a user", err)
	seed, err := key.Seed()
	must.Succeed(t, "read a seed", err)
	text, err := jwt.FormatUserConfig(token, seed)
	must.Succeed(t, "format credentials", err)
	return text
}

// trust gives the server an operator, a system account, and one account with JetStream.
func (l *Login) trust(t testing.TB, options *server.Options) {
	operator, operatorID := newKey(t, nkeys.PrefixByteOperator)
	accounts := &server.MemAccResolver{}
	add := func(limits jwt.JetStreamLimits) (nkeys.KeyPair, string) {
		key, id := newKey(t, nkeys.PrefixByteAccount)
		claims := jwt.NewAccountClaims(id)
		claims.Limits.JetStreamLimits = limits
		token, err := claims.Encode(operator)
		must.Succeed(t, "sign an account", err)
		must.Succeed(t, "store an account", accounts.Store(id, token))
		return key, id
	}
	_, options.SystemAccount = add(jwt.JetStreamLimits{})
	l.account, _ = add(jwt.JetStreamLimits{DiskStorage: jwt.NoLimit, Streams: jwt.NoLimit, Consumer: jwt.NoLimit})
	options.TrustedOperators, options.AccountResolver = []*jwt.OperatorClaims{jwt.NewOperatorClaims(operatorID)}, accounts
}

func newKey(t testing.TB, kind nkeys.PrefixByte) (nkeys.KeyPair, string) {
	key, err := nkeys.CreatePair(kind)
	must.Succeed(t, "make a key", err)
	public, err := key.PublicKey()
	must.Succeed(t, "make a key", err)
	return key, public
}

// certify makes one certificate, which is the authority's, the server's and the client's.
func (l *Login) certify(t testing.TB) *tls.Config {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must.Succeed(t, "make a key", err)
	template := &x509.Certificate{
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
		IsCA: true, BasicConstraintsValid: true, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
	}
	template.Subject.CommonName = "test"
	signed, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	must.Succeed(t, "sign a certificate", err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	must.Succeed(t, "encode a key", err)
	cert := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})
	for path, text := range map[string][]byte{l.CA: cert, l.Cert: cert, l.Key: pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})} {
		must.Succeed(t, "write "+path, os.WriteFile(path, text, 0o600))
	}
	clients := x509.NewCertPool()
	clients.AppendCertsFromPEM(cert)
	return &tls.Config{
		MinVersion: tls.VersionTLS12, Certificates: []tls.Certificate{{Certificate: [][]byte{signed}, PrivateKey: key}},
		ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: clients,
	}
}
