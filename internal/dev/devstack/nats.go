package devstack

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

// A child that is being started holds a copy of every socket until it execs,
// so a port that was just closed can seem taken for this long.
const portGrace = time.Second

const (
	natsUser         = "semel"
	natsPasswordName = "nats.password"
)

// NATSOptions says where an embedded NATS lives. The zero value is a temporary
// one on a free port.
type NATSOptions struct {
	// Dir keeps the streams for the next start, and has every write synced.
	// If it is empty, they are temporary. It may be PostgreSQL's Dir too.
	Dir string
	// Port is the loopback port. If it is 0, a free one is chosen.
	Port int
	// Protected has the server ask for a random password, which its URL then holds. A Dir keeps it for the next start.
	Protected bool
	// MaxPayload is the most bytes in a message. If it is 0, the server's default holds.
	MaxPayload int32
	// MaxStore is the most bytes in all streams. If it is 0, the server derives a limit from the free disk space.
	MaxStore int64
}

// NATS is a server with JetStream, embedded in this process. It is safe for
// concurrent use.
type NATS struct {
	dir  string
	port int
	// password is empty if the server asks for none.
	password   string
	maxPayload int32
	maxStore   int64

	mu          sync.Mutex
	folder      *folder // nil after Stop
	server      *server.Server
	releasePort func()
}

// StartNATS returns a server that takes connections. It handles no signals
// and writes no logs.
func StartNATS(options NATSOptions) (*NATS, error) {
	if options.Port < 0 || options.Port > 65535 {
		return nil, fmt.Errorf("%d is not a port: give NATS one from 1 to 65535, or 0 for a free one", options.Port)
	}
	n := &NATS{dir: options.Dir, port: options.Port, maxPayload: options.MaxPayload, maxStore: options.MaxStore}
	if err := n.openFolder(); err != nil {
		return nil, err
	}
	if options.Protected {
		if err := n.loadOrMakePassword(); err != nil {
			return nil, errors.Join(err, n.Stop())
		}
	}
	var err error
	if n.port != 0 {
		err = whilePortIsTaken(n.start)
	} else {
		n.releasePort, err = onFreePort(func(port int) error {
			n.port = port
			return n.start()
		})
	}
	if err != nil {
		return nil, errors.Join(err, n.Stop())
	}
	return n, nil
}

func (n *NATS) loadOrMakePassword() (err error) {
	path := n.folder.file(natsPasswordName)
	n.password, err = readLine(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("read the password of NATS (remove the file to have a new one made): %w", err)
	}
	if n.password != "" {
		return nil
	}
	// The JavaScript client takes the first digits after any colon of a URL for its port.
	n.password = "P" + rand.Text()
	return writeWhole(path, n.password+"\n")
}

// URL connects to the server. It holds the password, if there is one.
func (n *NATS) URL() string {
	address := url.URL{Scheme: "nats", Host: n.Address()}
	if n.password != "" {
		address.User = url.UserPassword(natsUser, n.password)
	}
	return address.String()
}

// Address is the host and the port.
func (n *NATS) Address() string { return loopback(n.port) }

// Stop ends the server, and removes its streams if they are temporary. It may
// be called again.
func (n *NATS) Stop() error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.folder == nil {
		return nil
	}
	n.shutDown()
	err := n.folder.close()
	if n.releasePort != nil {
		n.releasePort()
	}
	n.folder, n.releasePort = nil, nil
	return err
}

// Restart starts the server again on the same port, with its streams or, if
// wipe is set, with none. It may follow Stop, which only a Dir's streams survive.
func (n *NATS) Restart(wipe bool) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.folder == nil {
		if n.dir == "" && !wipe {
			return errors.New("the temporary streams of this NATS went at Stop: give it a Dir to keep them")
		}
		if err := n.openFolder(); err != nil {
			return err
		}
	}
	n.shutDown()
	if wipe {
		if err := os.RemoveAll(n.folder.file(server.JetStreamStoreDir)); err != nil {
			return err
		}
	}
	return whilePortIsTaken(n.start)
}

func (n *NATS) openFolder() (err error) {
	if n.dir == "" {
		n.folder, err = temporaryFolder("", "nats")
	} else {
		n.folder, err = keptFolder(context.Background(), n.dir, "nats")
	}
	return err
}

func whilePortIsTaken(start func() error) error {
	var err error
	_ = poll(context.Background(), portGrace, func() (bool, error) { // err says more than the timeout
		err = start()
		return !errors.Is(err, errPortTaken), nil
	})
	return err
}

func (n *NATS) start() (err error) {
	options := &server.Options{Port: n.port, StoreDir: n.folder.path, SyncAlways: !n.folder.temporary,
		MaxPayload: n.maxPayload, JetStreamMaxStore: n.maxStore}
	if n.password != "" {
		options.Username, options.Password = natsUser, n.password
	}
	n.server, err = launch(options)
	return err
}

// launch starts a quiet server with JetStream, on loopback.
func launch(options *server.Options) (*server.Server, error) {
	options.Host, options.JetStream, options.NoSigs, options.NoLog = "127.0.0.1", true, true, true
	s, err := server.NewServer(options)
	if err != nil {
		return nil, fmt.Errorf("start NATS: %w", err)
	}
	fatal := make(fatalLog, 1)
	s.SetLogger(fatal, false, false)
	s.Start()
	select {
	case message := <-fatal:
		err = errors.New(message)
		if strings.Contains(message, "listening on port") || strings.Contains(message, "listening on router port") {
			err = fmt.Errorf("%w or forbidden, so choose another (%s)", errPortTaken, message)
		}
	default:
		if s.ReadyForConnections(startTimeout) {
			return s, nil
		}
		err = fmt.Errorf("not ready after %s", startTimeout)
	}
	shutDown(s)
	return nil, fmt.Errorf("start NATS on port %d: %w", options.Port, err)
}

func (n *NATS) shutDown() {
	shutDown(n.server)
	n.server = nil
}

func shutDown(s *server.Server) {
	if s != nil {
		s.Shutdown()
		s.WaitForShutdown()
	}
}

// fatalLog keeps the first fatal message, which is the server's only way to
// say why it did not start, and drops all else.
type fatalLog chan string

func (l fatalLog) Fatalf(format string, args ...any) {
	select {
	case l <- fmt.Sprintf(format, args...):
	default:
	}
}

func (fatalLog) Noticef(string, ...any) {}
func (fatalLog) Warnf(string, ...any)   {}
func (fatalLog) Errorf(string, ...any)  {}
func (fatalLog) Debugf(string, ...any)  {}
func (fatalLog) Tracef(string, ...any)  {}
