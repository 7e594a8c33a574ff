// Package servertest runs an executor inside a test's process.
package servertest

import (
	"context"
	"net"
	"testing"
	"time"

	"github.com/semelhq/semel/internal/config"
	"github.com/semelhq/semel/internal/server"
)

// Start runs an executor on loopback until the test ends, and returns its URL once it is ready.
// It sets the options Listener and Ready.
func Start(t testing.TB, cfg *config.Config, options server.Options) string {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(context.Background()) // not the test's, which ends before later cleanups have run
	ready, stopped := make(chan struct{}), make(chan struct{})
	options.Listener, options.Ready = listener, func() { close(ready) }
	go func() {
		defer close(stopped)
		if err := server.Run(ctx, cfg, options); err != nil {
			t.Errorf("the executor: %v", err)
		}
	}()
	t.Cleanup(func() {
		stop()
		<-stopped
	})
	select {
	case <-ready:
	case <-stopped:
		t.Fatal("the executor stopped before it was ready")
	case <-time.After(time.Minute):
		t.Fatal("the executor did not become ready")
	}
	return "http://" + listener.Addr().String()
}
