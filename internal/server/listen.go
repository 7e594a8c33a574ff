package server

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
)

// listen binds the address that a key of the configuration gives.
func listen(ctx context.Context, key, address string) (net.Listener, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%w; stop what uses the address, or set another `%s`", err, key)
	}
	return &limitedListener{Listener: listener}, nil
}

// secured gives each new connection the certificate that is then in force.
func (s *server) secured(listener net.Listener) net.Listener {
	if s.config().Certificate == nil {
		return listener
	}
	return tls.NewListener(listener, &tls.Config{
		MinVersion:     tls.VersionTLS12,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return s.config().Certificate, nil },
	})
}

// serveMetrics serves /metrics, and nothing else, on an address of its own.
func (s *server) serveMetrics(ctx context.Context, address string, scrape http.Handler) (stop func(), err error) {
	listener, err := listen(ctx, "metrics_listen", address)
	if err != nil {
		return nil, err
	}
	mux := http.NewServeMux()
	mux.Handle("/metrics", scrape)
	return serveHTTP(writeTimeoutListener{listener, writeWithin}, s.log, mux), nil
}
