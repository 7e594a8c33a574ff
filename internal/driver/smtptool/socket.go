package smtptool

import (
	"context"
	"io"
	"net"

	"github.com/semelhq/semel/internal/driver/transit"
)

// maxReplies bounds all that a server says in one session.
const maxReplies = 1 << 20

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
	if err := transit.Over(s.attempt); err != nil {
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
