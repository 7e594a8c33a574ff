package sqltool

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/semelhq/semel/internal/driver/receipt"
)

// The driver's own error quotes the URL, and cannot always find the password in one that it cannot parse.
var errUnreadable = errors.New("the database's URL cannot be read; write it as postgres://USER:PASSWORD@HOST:5432/NAME, with the password percent-encoded, and check any files that it names")

// Identity names the database at a URL, without connecting to it.
func Identity(url string) (string, error) {
	config, err := pgconn.ParseConfig(url)
	if err != nil {
		return "", errUnreadable
	}
	return receipt.Identity(config), nil
}

// An Address is a database, and how many connections its tools may have between them.
type Address struct {
	URL      string
	MaxConns int
}

// pools has one pool for each address in use, so that connections do not multiply with tools.
var pools = struct {
	sync.Mutex
	at map[Address]*sharedPool
}{at: map[Address]*sharedPool{}}

type sharedPool struct {
	*pgxpool.Pool
	address Address
	users   int
}

// A Share is one tool's part in a pool. The zero value has none yet.
type Share struct{ shared *sharedPool }

// Pool makes no connection yet. A share keeps the address that it was first given.
func (s *Share) Pool(address Address) (*pgxpool.Pool, error) {
	pools.Lock()
	defer pools.Unlock()
	if s.shared != nil {
		return s.shared.Pool, nil
	}
	if pools.at[address] == nil {
		pool, err := open(address)
		if err != nil {
			return nil, err
		}
		pools.at[address] = &sharedPool{Pool: pool, address: address}
	}
	s.shared = pools.at[address]
	s.shared.users++
	return s.shared.Pool, nil
}

// Close gives up the share, and closes the pool if that was the last.
func (s *Share) Close() {
	pools.Lock()
	unused := s.leave()
	pools.Unlock()
	if unused != nil {
		unused.Close()
	}
}

func (s *Share) leave() (unused *pgxpool.Pool) {
	shared := s.shared
	s.shared = nil
	if shared == nil {
		return nil
	}
	shared.users--
	if shared.users > 0 {
		return nil
	}
	delete(pools.at, shared.address)
	return shared.Pool
}

func open(address Address) (*pgxpool.Pool, error) {
	if address.URL == "" { // the driver would take it for localhost
		return nil, errors.New("the tool has no database, and Semel has none either; give one")
	}
	settings, err := pgxpool.ParseConfig(address.URL)
	if err != nil {
		return nil, errUnreadable
	}
	settings.MaxConns = int32(address.MaxConns)
	settings.ConnConfig.ConnectTimeout = cmp.Or(settings.ConnConfig.ConnectTimeout, 5*time.Second)
	params := settings.ConnConfig.RuntimeParams
	params["client_encoding"] = "UTF8"
	params["application_name"] = cmp.Or(params["application_name"], "semel tool")
	return pgxpool.NewWithConfig(context.Background(), settings)
}
