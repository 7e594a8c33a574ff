package smtptool

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"syscall"
	"time"
)

// maxReplies bounds all that a server says in one session.
const maxReplies = 1 << 20

var (
	errTimeout = errors.New("the timeout ran out")
	errStopped = errors.New("the call was stopped")
)

// A socket lies under a session and its TLS. It ends with its attempt, and writes nothing after that.
type socket struct {
	net.Conn
	attempt context.Context
	replies io.Reader
	unwatch func() bool
}

func newSocket(ctx context.Context, conn net.Conn) *socket {
	return &socket{conn, ctx, io.LimitReader(conn, maxReplies), context.AfterFunc(ctx, func() { _ = conn.Close() })}
}

func (s *socket) Read(data []byte) (int, error) { return s.replies.Read(data) }

func (s *socket) Write(data []byte) (int, error) {
	if err := over(s.attempt); err != nil {
		return 0, err
	}
	return s.Conn.Write(data)
}

func (s *socket) Close() error {
	s.unwatch()
	return s.Conn.Close()
}

// loopback goes by the address that was reached, since any name can be made to point elsewhere.
func (s *socket) loopback() bool {
	peer, ok := s.RemoteAddr().(*net.TCPAddr)
	return ok && peer.IP.IsLoopback()
}

// ownName is an address literal, which RFC 5321 asks of a client that has no name in the DNS.
func (s *socket) ownName() string {
	own, ok := s.LocalAddr().(*net.TCPAddr)
	switch {
	case !ok:
		return "localhost"
	case own.IP.To4() == nil:
		return "[IPv6:" + own.IP.String() + "]"
	}
	return "[" + own.IP.String() + "]"
}

// over asks the clocks and not only the context, whose timer may not have fired yet in a process
// that was frozen. It asks the wall clock too, because the monotonic one stands still while a machine sleeps.
func over(ctx context.Context) error {
	now := time.Now()
	if deadline, bounded := ctx.Deadline(); bounded && (!now.Before(deadline) || !now.Round(0).Before(deadline.Round(0))) {
		return errTimeout
	}
	if ctx.Err() != nil {
		return errStopped
	}
	return nil
}

// cause only chooses words. Whether a mail may have gone is judged by the session's stage.
func cause(ctx context.Context, err error) string {
	var (
		dns         *net.DNSError
		certificate *tls.CertificateVerificationError
		record      tls.RecordHeaderError
		errno       syscall.Errno
		operation   *net.OpError
	)
	switch why := over(ctx); {
	case why != nil:
		return why.Error()
	case errors.As(err, &dns):
		return "its name could not be resolved: " + dns.Err
	case errors.As(err, &certificate):
		return "its certificate was refused: " + certificate.Err.Error() + "; name its CA in tls.ca"
	case errors.As(err, &record):
		return "it does not speak TLS; check the URL's scheme and port"
	case errors.As(err, &errno):
		return errno.Error()
	case errors.As(err, &operation) && operation.Op == "remote error":
		return operation.Err.Error()
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return "the connection was closed"
	}
	return "the connection broke, or what came over it was not SMTP"
}
