package server

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/rs/zerolog"

	"github.com/semelhq/semel/internal/engine"
)

func serveHTTP(listener net.Listener, log zerolog.Logger, handler http.Handler) (stop func()) {
	// There is no write timeout, since a request may wait for minutes. The listener drops a client that stops reading.
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10}
	// Any stranger can fail a handshake, so what net/http has to say is rationed.
	server.ErrorLog = slog.NewLogLogger(zerolog.NewSlogHandler(log.Sample(&zerolog.BurstSampler{Burst: 5, Period: time.Minute})), slog.LevelWarn)
	served := make(chan struct{})
	go func() {
		defer close(served)
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			log.Error().Err(err).Msg("the HTTP API has stopped")
		}
	}()
	return func() {
		ctx, cancel := context.WithTimeout(context.Background(), 3*time.Second)
		defer cancel()
		if server.Shutdown(ctx) != nil {
			_ = server.Close() // whoever is still connected may send again
		}
		<-served
	}
}

func readiness(e *engine.Engine, database interface{ Ping(context.Context) error }) func(context.Context) error {
	return func(ctx context.Context) error {
		select {
		case <-e.Ready():
		default:
			return errors.New("the executor is still waiting for its database or its streams")
		}
		if err := e.ConsumerFault(); err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
		defer cancel()
		if database.Ping(ctx) != nil {
			return errors.New("PostgreSQL does not answer") // this route needs no token, so it tells no more
		}
		return nil
	}
}
