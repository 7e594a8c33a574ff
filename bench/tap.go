package main

import (
	"context"
	"io"
	"net"
	"net/url"
	"sync"
	"sync/atomic"

	"github.com/jackc/pgx/v5/pgproto3"
)

// A tap stands in front of the private PostgreSQL and counts its answers, so
// that BEGIN, a ping and each part of a batch all count as statements.
type tap struct {
	url                      string
	statements, transactions atomic.Int64
	stop                     func()
}

func startTap(ctx context.Context, databaseURL string) (*tap, error) {
	address, err := url.Parse(databaseURL)
	if err != nil {
		return nil, err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	server, settings := address.Host, address.Query()
	settings.Set("sslmode", "disable")
	address.Host, address.RawQuery = listener.Addr().String(), settings.Encode()
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	t := &tap{url: address.String(), stop: func() { cancel(); _ = listener.Close(); running.Wait() }}
	running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			running.Go(func() { t.carry(ctx, client, server) })
		}
	})
	return t, nil
}

func (t *tap) carry(ctx context.Context, client net.Conn, address string) {
	defer func() { _ = client.Close() }()
	server, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return
	}
	hangUp := func() { _ = server.Close() }
	defer context.AfterFunc(ctx, hangUp)()
	go func() {
		defer hangUp()
		_, _ = io.Copy(server, client)
	}()
	answers := pgproto3.NewFrontend(io.TeeReader(server, client), io.Discard)
	for worked := false; ; {
		answer, err := answers.Receive()
		if err != nil {
			return
		}
		switch answer := answer.(type) {
		case *pgproto3.CommandComplete, *pgproto3.EmptyQueryResponse, *pgproto3.ErrorResponse:
			worked = true
			t.statements.Add(1)
		case *pgproto3.ReadyForQuery:
			if worked && answer.TxStatus == 'I' {
				worked = false
				t.transactions.Add(1)
			}
		}
	}
}
