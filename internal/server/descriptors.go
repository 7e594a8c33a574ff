package server

import (
	"net"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// keptDescriptors are kept from clients, for the database, the broker and the calls. With a limit under twice as many, half are.
	keptDescriptors = 2048
	// roomEvery is how often a listener that has no room looks again.
	roomEvery = 20 * time.Millisecond
)

// maxClients is how many connections may be open, in a process that may have so many descriptors.
func maxClients(descriptors int64) int64 { return descriptors - min(keptDescriptors, descriptors/2) }

// openClients counts the connections of all listeners, since they share the process's limit.
var openClients atomic.Int64

// A limitedListener accepts no client whose descriptor the executor may need. That client waits in the kernel's backlog.
type limitedListener struct {
	net.Listener
	closed atomic.Bool
}

func (l *limitedListener) Accept() (net.Conn, error) {
	for openClients.Load() >= maxClients(descriptorLimit()) && !l.closed.Load() {
		time.Sleep(roomEvery)
	}
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	openClients.Add(1)
	return &countedConn{TCPConn: conn.(*net.TCPConn)}, nil
}

func (l *limitedListener) Close() error {
	defer l.closed.Store(true)
	return l.Listener.Close()
}

type countedConn struct {
	*net.TCPConn
	uncount sync.Once
}

func (c *countedConn) Close() error {
	c.uncount.Do(func() { openClients.Add(-1) })
	return c.TCPConn.Close()
}
