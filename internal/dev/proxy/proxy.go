// Package proxy owns a stand-in for the network between a client and
// PostgreSQL, which cuts a connection during COMMIT.
package proxy

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"net/url"
	"slices"
	"sync"

	"github.com/jackc/pgx/v5/pgconn"
)

// A Proxy stands in front of PostgreSQL and makes a COMMIT doubtful on order.
// It speaks no TLS.
//
// An order names its transaction by text that the client sent in it: in a
// parameter, or in a statement, even one that was prepared earlier. Only a
// transaction that ends in an explicit COMMIT can match.
type Proxy struct {
	url  string
	stop func()

	mu    sync.Mutex
	traps []*trap
}

// A trap is one order that waits for its transaction.
type trap struct {
	match   []byte
	commits bool // whether the server gets the COMMIT
	sprung  chan struct{}
}

// Start starts a proxy for databaseURL, on loopback.
func Start(databaseURL string) (*Proxy, error) {
	config, err := pgconn.ParseConfig(databaseURL)
	if err != nil {
		return nil, fmt.Errorf("read the database URL: %w", err)
	}
	network, address := pgconn.NetworkAddress(config.Host, config.Port)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	p := &Proxy{url: proxyURL(databaseURL, config, listener.Addr())}

	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			running.Go(func() { p.serve(ctx, client, network, address) })
		}
	})
	p.stop = func() {
		cancel()
		_ = listener.Close()
		running.Wait()
	}
	return p, nil
}

// Close cuts every connection, and takes no more.
func (p *Proxy) Close() { p.stop() }

func proxyURL(original string, config *pgconn.Config, address net.Addr) string {
	query := url.Values{}
	if parsed, err := url.Parse(original); err == nil {
		query = parsed.Query()
	}
	query.Del("host")
	query.Del("port")
	query.Set("sslmode", "disable")
	return (&url.URL{
		Scheme:   "postgres",
		User:     url.UserPassword(config.User, config.Password),
		Host:     address.String(),
		Path:     "/" + config.Database,
		RawQuery: query.Encode(),
	}).String()
}

// URL connects to the database through the proxy.
func (p *Proxy) URL() string { return p.url }

// LoseCommitReply lets the next transaction that contains match commit, and
// cuts its connection before the client learns so. One that fails to commit
// does not count. The channel is closed when it has happened.
func (p *Proxy) LoseCommitReply(match string) <-chan struct{} {
	return p.arm(&trap{match: []byte(match), commits: true, sprung: make(chan struct{})})
}

// LoseCommit cuts the connection of the next transaction that contains match
// before the server gets its COMMIT. The channel is closed when it has happened.
func (p *Proxy) LoseCommit(match string) <-chan struct{} {
	return p.arm(&trap{match: []byte(match), sprung: make(chan struct{})})
}

func (p *Proxy) arm(t *trap) <-chan struct{} {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.traps = append(p.traps, t)
	return t.sprung
}

// rearm puts a trap whose transaction did not commit back at the front.
func (p *Proxy) rearm(t *trap) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.traps = slices.Insert(p.traps, 0, t)
}

// take removes and returns the oldest trap that what was sent matches, if any.
func (p *Proxy) take(sent []byte) *trap {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, t := range p.traps {
		if bytes.Contains(sent, t.match) {
			p.traps = slices.Delete(p.traps, i, i+1)
			return t
		}
	}
	return nil
}
