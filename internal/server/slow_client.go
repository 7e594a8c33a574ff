package server

import (
	"fmt"
	"net"
	"slices"
	"time"
)

const (
	// A client must take each writeChunk of an answer within writeWithin.
	writeChunk  = 64 << 10
	writeWithin = 30 * time.Second
	// sendBuffer keeps the kernel from taking whole answers, megabytes each, for a client that does not read.
	sendBuffer = 128 << 10
)

// A writeTimeoutListener drops clients that stop reading, since their answers hold
// memory. The server's own write timeout would not do, as it also runs while a request waits.
type writeTimeoutListener struct {
	net.Listener
	within time.Duration
}

func (l writeTimeoutListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	socket, isSocket := conn.(tcpSocket)
	if !isSocket {
		_ = conn.Close()
		return nil, fmt.Errorf("the listener gave a %T; give the server one for TCP", conn)
	}
	_ = socket.SetWriteBuffer(sendBuffer) // It fails only if the client has gone.
	return writeTimeoutConn{socket, l.within}, nil
}

// A tcpSocket is a [*net.TCPConn], or whatever embeds one.
type tcpSocket interface {
	net.Conn
	CloseWrite() error
	SetLinger(seconds int) error
	SetWriteBuffer(bytes int) error
}

type writeTimeoutConn struct {
	tcpSocket
	within time.Duration
}

func (c writeTimeoutConn) Write(data []byte) (written int, err error) {
	for chunk := range slices.Chunk(data, writeChunk) {
		_ = c.SetWriteDeadline(time.Now().Add(c.within)) // If this fails, so does the write.
		n, err := c.tcpSocket.Write(chunk)
		written += n
		if err != nil {
			_ = c.SetLinger(0) // The kernel drops what it has not sent.
			_ = c.Close()
			return written, err
		}
	}
	return written, nil
}
