package server

import (
	"net/http"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/semelhq/semel/internal/core/catalog"
	"github.com/semelhq/semel/internal/engine"
	"github.com/semelhq/semel/internal/server/metrics"
)

// meteredEngine returns an engine, and the handler of its metrics.
func meteredEngine(config engine.Config, first *catalog.Catalog) (*engine.Engine, http.Handler, error) {
	js, err := jetstream.New(config.Conn)
	if err != nil {
		return nil, nil, err
	}
	meter := metrics.NewMeter(first.ToolNames())
	config.Meter = meter
	e, err := engine.New(config, first)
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
