package httptool

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"
)

// alertWait is how long a failed write waits for the reader, which may be about to learn why.
const alertWait = time.Second

// certificateAlerts are those with which a server ends a handshake over the client's
// certificate: handshake_failure, the five of a bad one, unknown_ca and certificate_required.
var certificateAlerts = []tls.AlertError{40, 42, 43, 44, 45, 46, 48, 116}

// A tlsConn is a TLS connection that knows whether the server refused the client's certificate.
//
// Under TLS 1.3 the client's handshake ends before the server has judged the
// certificate, so the request is written first. But a server reads no data until
// its own handshake has succeeded. So if it asked for a certificate, and the first
// thing that it says is a certificate alert, the request was never read. A bare
// close or reset proves nothing.
type tlsConn struct {
	net.Conn
	address string
	// undecided says that the server asked for a certificate, and that its judgement comes after the handshake.
	undecided bool

	first sync.Once
	// firstReadDone is closed when the first read has ended, and refused is then set or not for good.
	firstReadDone chan struct{}
	refused       error
}

func handshake(ctx context.Context, socket net.Conn, config *tls.Config, address string) (*tlsConn, error) {
	asked := false
	config = config.Clone()
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		asked = true
		if len(config.Certificates) == 0 {
			return &tls.Certificate{}, nil
		}
		return &config.Certificates[0], nil
	}
	client := tls.Client(socket, config)
	if err := client.HandshakeContext(ctx); err != nil {
		if refusal := certificateRefusal(err, address); asked && refusal != nil {
			return nil, refusal
		}
		return nil, err
	}
	undecided := asked && client.ConnectionState().Version >= tls.VersionTLS13
	return &tlsConn{Conn: client, address: address, undecided: undecided, firstReadDone: make(chan struct{})}, nil
}

func (s *tlsConn) Read(data []byte) (int, error) {
	n, err := s.Conn.Read(data)
	s.first.Do(func() {
		if n == 0 && s.undecided {
			s.refused = certificateRefusal(err, s.address)
		}
		close(s.firstReadDone)
	})
	return n, err
}

// Write holds back a failure, on which net/http would close the connection with the alert unread.
func (s *tlsConn) Write(data []byte) (int, error) {
	n, err := s.Conn.Write(data)
	if err != nil && s.undecided {
		select {
		case <-s.firstReadDone:
		case <-time.After(alertWait):
		}
	}
	return n, err
}

// refusal is nil unless the refusal is certain.
func (s *tlsConn) refusal() error {
	if s == nil {
		return nil
	}
	select {
	case <-s.firstReadDone:
		return s.refused
	default:
		return nil
	}
}

// certificateRefusal compares words, since crypto/tls does not export the type of an alert that it has received.
func certificateRefusal(err error, address string) error {
	var operation *net.OpError
	if !errors.As(err, &operation) || operation.Op != "remote error" ||
		!slices.ContainsFunc(certificateAlerts, func(alert tls.AlertError) bool { return alert.Error() == operation.Err.Error() }) {
		return nil
	}
	return fmt.Errorf("%w: %s wants a client certificate that it trusts (%s); check tls.cert and tls.key", errRefused, address, operation.Err.Error())
}
