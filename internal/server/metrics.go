package server

import (
	"maps"
	"net/http"
	"slices"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/semelhq/semel/internal/engine/executor"
	"github.com/semelhq/semel/internal/server/metrics"
)

// meteredExecutor returns an executor, and the handler of its metrics.
func meteredExecutor(config executor.Config) (*executor.Executor, http.Handler, error) {
	js, err := jetstream.New(config.Conn)
	if err != nil {
		return nil, nil, err
	}
	meter := metrics.NewMeter(slices.Collect(maps.Keys(config.Rules.Tools)))
	config.Meter = meter
	e, err := executor.New(config)
	if err != nil {
		return nil, nil, err
	}
	sources := metrics.Sources{
		Pool: config.Pool, Schema: config.Streams.Namespace, JetStream: js, Intents: config.Streams.Intents(), Slots: e.Slots, Log: config.Log,
	}
	for _, receiver := range config.Receivers {
		sources.Destinations = append(sources.Destinations, receiver.Relay.Destination)
	}
	return e, meter.Handler(sources), nil
}
