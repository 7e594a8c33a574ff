package fleet_test

import (
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"net/url"
	"sync/atomic"
	"testing"
	"time"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/teststack"
)

// countStatements returns a URL for the same database, and how many statements have gone to it, pings included.
func countStatements(t *testing.T, databaseURL string) (string, *atomic.Int64) {
	address, err := url.Parse(databaseURL)
	must.NoError(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	var count atomic.Int64
	relay := func(client net.Conn, host string) {
		defer func() { _ = client.Close() }()
		server, err := net.Dial("tcp", host)
		if err != nil {
			return
		}
		defer func() { _ = server.Close() }()
		go func() { _, _ = io.Copy(client, server) }()
		sent := io.TeeReader(client, server)
		var head [5]byte
		for from := 1; ; from = 0 { // the first message has no type
			if _, err := io.ReadFull(sent, head[from:]); err != nil {
				return
			}
			if head[0] == 'Q' || head[0] == 'E' {
				count.Add(1)
			}
			_, _ = io.CopyN(io.Discard, sent, int64(binary.BigEndian.Uint32(head[1:]))-4) // the next read fails too
		}
	}
	go func(host string) {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go relay(client, host)
		}
	}(address.Host)
	address.Host, address.RawQuery = listener.Addr().String(), "sslmode=disable"
	return address.String(), &count
}

func TestAnIdleExecutorIsQuietAndStillWatches(t *testing.T) {
	f := newFleet(t, teststack.Shared)
	database, statements := countStatements(t, f.DatabaseURL)
	hook, _ := receiver(t, 0)
	p := f.launch(database, "pay: "+patient, "prune: {payloads: 30d}", "notify:",
		fmt.Sprintf("- {events: ['semel.case.*'], slack: '%s/a'}", hook), fmt.Sprintf("- {events: ['semel.tool.*'], slack: '%s/b'}", hook))
	p.AwaitReady()

	// A rate takes time to show. The first seconds hold the statements of starting, so a later span may count instead.
	var rate float64
	teststack.Eventually(t, "under 5 statements a second", func() bool {
		before, began := statements.Load(), time.Now()
		time.Sleep(5 * time.Second)
		rate = float64(statements.Load()-before) / time.Since(began).Seconds()
		t.Logf("%.1f statements a second", rate)
		return rate < 5
	})
	if rate == 0 {
		t.Error("no statement was counted")
	}

	// These are what an executor that died, and an application, leave in the tables.
	f.number(`INSERT INTO outbox (id, due_at, destination, subject, body) VALUES (gen_random_uuid(), now(), '', $1, $2) RETURNING tries`,
		f.streams.EventSubject("bot", "intent.failed"), []byte(`{"type":"semel.intent.failed","subject":"orphan"}`))
	f.number(`SELECT 0 FROM publish('bot', $1)`, intentFor("published", "pay"))
	f.awaitEvent("semel.intent.failed", "orphan")
	p.until("published", intent.Succeeded)
}
