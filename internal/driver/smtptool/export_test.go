package smtptool

import (
	"context"
	"net"
)

// afar is a connection on loopback that does not say so.
type afar struct{ net.Conn }

func (afar) RemoteAddr() net.Addr { return &net.TCPAddr{IP: net.IPv4(192, 0, 2, 1)} }

// SignIn takes a session as far as its login, with a server that seems to be on loopback or not.
func SignIn(ctx context.Context, server Server, loopback bool) error {
	conn, err := net.Dial("tcp", server.Address)
	if err != nil {
		return err
	}
	if !loopback {
		conn = afar{conn}
	}
	s := &session{Server: &server, socket: newSocket(ctx, conn)}
	defer s.close()
	return s.signIn()
}
