package server

import (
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

// An impatientListener drops clients that stop reading, since their answers hold
// memory. The server's own write timeout would not do, as it also runs while a request waits.
// It needs the sockets themselves, so it must lie under any other wrapper.
type impatientListener struct {
	net.Listener
	within time.Duration
}

func (l impatientListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	socket, isTCP := conn.(*net.TCPConn)
	if !isTCP {
		return conn, err
	}
	_ = socket.SetWriteBuffer(sendBuffer) // It fails only if the client has gone.
	return impatientConn{socket, l.within}, nil
}

type impatientConn struct {
	*net.TCPConn
	within time.Duration
}

func (c impatientConn) Write(data []byte) (written int, err error) {
	for chunk := range slices.Chunk(data, writeChunk) {
		_ = c.SetWriteDeadline(time.Now().Add(c.within)) // If this fails, so does the write.
		n, err := c.TCPConn.Write(chunk)
		written += n
		if err != nil {
			_ = c.SetLinger(0) // The kernel drops what it has not sent.
			_ = c.Close()
			return written, err
		}
	}
	return written, nil
}
