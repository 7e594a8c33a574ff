package proxy

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"sync"
)

const (
	maxMessageBytes = 1 << 30 // PostgreSQL's own limit

	// Codes that stand in a first message in place of the protocol's version.
	tlsRequest = 80877103
	gssRequest = 80877104
)

// A position names one COMMIT in a way that both directions can count, however
// far the client runs ahead of the server.
type position struct {
	round  int // the server ends each with ReadyForQuery; the login is round 0
	commit int // how many came before it in that round
}

// A session is one client's connection through the proxy.
type session struct {
	proxy          *Proxy
	client, server net.Conn

	mu      sync.Mutex
	awaited map[position]*trap // COMMITs whose reply is to be lost
}

func (p *Proxy) serve(ctx context.Context, client net.Conn, network, address string) {
	server, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		_ = client.Close()
		return
	}
	s := &session{proxy: p, client: client, server: server, awaited: map[position]*trap{}}
	defer context.AfterFunc(ctx, s.cut)()

	var directions sync.WaitGroup
	for _, relay := range []func() *trap{s.relayRequests, s.relayReplies} {
		directions.Go(func() {
			sprung := relay()
			s.cut()
			if sprung != nil {
				close(sprung.sprung)
			}
		})
	}
	directions.Wait()
	for _, t := range s.awaited {
		p.rearm(t)
	}
}

func (s *session) cut() {
	_ = s.client.Close()
	_ = s.server.Close()
}

// relayRequests runs until the connection ends, or a trap, which it returns,
// keeps a COMMIT from the server.
func (s *session) relayRequests() *trap {
	from := bufio.NewReader(s.client)
	if s.relayStartup(from) != nil {
		return nil
	}
	reader := newTransactionReader()
	for {
		message, err := readMessage(from, 1)
		if err != nil {
			return nil
		}
		for _, commit := range reader.read(message[0], message[5:]) {
			t := s.proxy.take(commit.sent)
			if t == nil {
				continue
			}
			if !t.commits {
				return t
			}
			s.mu.Lock()
			s.awaited[commit.at] = t
			s.mu.Unlock()
		}
		if _, err := s.server.Write(message); err != nil {
			return nil
		}
	}
}

// relayStartup declines encryption, and passes on the message that follows.
func (s *session) relayStartup(from io.Reader) error {
	for {
		message, err := readMessage(from, 0)
		if err != nil {
			return err
		}
		if len(message) != 8 || !asksForEncryption(binary.BigEndian.Uint32(message[4:])) {
			_, err = s.server.Write(message)
			return err
		}
		if _, err := s.client.Write([]byte{'N'}); err != nil {
			return err
		}
	}
}

func asksForEncryption(code uint32) bool { return code == tlsRequest || code == gssRequest }

// relayReplies runs until the connection ends, or a trap, which it returns,
// keeps the news of a commit from the client.
func (s *session) relayReplies() *trap {
	from := bufio.NewReader(s.server)
	var at position
	for {
		message, err := readMessage(from, 1)
		if err != nil {
			return nil
		}
		switch {
		case message[0] == 'C' && string(message[5:]) == "COMMIT\x00":
			// The server sends this only after the commit; a failed one is tagged ROLLBACK.
			t := s.committed(at)
			if t != nil {
				return t
			}
			at.commit++
		case message[0] == 'Z':
			s.endRound(at.round)
			at = position{round: at.round + 1}
		}
		if _, err := s.client.Write(message); err != nil {
			return nil
		}
	}
}

func (s *session) committed(at position) *trap {
	s.mu.Lock()
	defer s.mu.Unlock()
	t := s.awaited[at]
	delete(s.awaited, at)
	return t
}

// endRound gives back the traps whose transactions failed in that round.
func (s *session) endRound(round int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for at, t := range s.awaited {
		if at.round == round {
			delete(s.awaited, at)
			s.proxy.rearm(t)
		}
	}
}

// readMessage reads a whole message: kindBytes of type, which a client's first
// message lacks, then a length that counts itself, then the body.
func readMessage(from io.Reader, kindBytes int) ([]byte, error) {
	head := make([]byte, kindBytes+4)
	if _, err := io.ReadFull(from, head); err != nil {
		return nil, err
	}
	length := binary.BigEndian.Uint32(head[kindBytes:])
	if length < 4 || length > maxMessageBytes {
		return nil, errors.New("not a PostgreSQL message")
	}
	message := append(head, make([]byte, length-4)...)
	_, err := io.ReadFull(from, message[len(head):])
	return message, err
}
