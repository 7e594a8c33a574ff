package devstack

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
)

const (
	// Every system hands ports from 32768 up to outgoing connections, one of
	// which could take a server's port while it restarts.
	firstPort, endPort = 12000, 32000

	portDraws  = 200 // random draws before the range counts as full
	portStarts = 5   // starts of a server, each of which may lose its port to a stranger
)

var errPortTaken = errors.New("the port is taken")

// ReservePort picks a free loopback TCP port that no other caller, in this
// process or another, is given until release is called.
func ReservePort() (port int, release func(), err error) {
	for range portDraws {
		port = firstPort + rand.IntN(endPort-firstPort)
		// The UDP port of the same number is the reservation: it leaves TCP
		// to the server, and the system frees it if this process dies.
		var claim net.PacketConn
		claim, err = net.ListenPacket("udp", loopback(port))
		if err != nil {
			continue
		}
		err = probePort(port)
		if err == nil {
			return port, func() { _ = claim.Close() }, nil
		}
		_ = claim.Close()
	}
	return 0, nil, fmt.Errorf("no free loopback port between %d and %d: %w", firstPort, endPort, err)
}

// onFreePort calls start with reserved ports until one proves to be free.
func onFreePort(start func(port int) error) (release func(), err error) {
	for range portStarts {
		var port int
		port, release, err = ReservePort()
		if err != nil {
			return nil, err
		}
		err = start(port)
		if err == nil {
			return release, nil
		}
		release()
		if !errors.Is(err, errPortTaken) {
			break
		}
	}
	return nil, err
}

func loopback(port int) string {
	return net.JoinHostPort("127.0.0.1", strconv.Itoa(port))
}
