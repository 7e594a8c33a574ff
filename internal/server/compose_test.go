package server_test

import (
	"context"
	"net"
	"net/http"
	"os"
	"testing"

	natsserver "github.com/nats-io/nats-server/v2/server"
	"go.yaml.in/yaml/v3"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/config"
	"github.com/semelhq/semel/internal/dev/faulty"
	"github.com/semelhq/semel/internal/dev/teststack"
	"github.com/semelhq/semel/internal/server"
)

// No container runs here. This runs the executors' configuration with exactly
// the variables that docker-compose.yml passes, and reads the broker's.
func TestComposeConfiguration(t *testing.T) {
	broker, err := natsserver.ProcessConfigFile("../../deploy/compose/nats.conf")
	must(t, err)
	equal(t, "JetStream, syncing always", broker.JetStream && broker.SyncAlways, true)

	var compose struct {
		Services map[string]struct{ Environment map[string]string }
	}
	text, err := os.ReadFile("../../docker-compose.yml")
	must(t, err)
	must(t, yaml.Unmarshal(text, &compose))
	stack, provider := teststack.Own(t), teststack.Provider(t, faulty.Options{})
	values := map[string]string{"DATABASE_URL": stack.DatabaseURL, "NATS_URL": stack.NATSURL,
		"AGENT_TOKEN": agentToken, "OPERATOR_TOKEN": operatorToken, "PROVIDER_URL": provider.URL()}
	for name := range compose.Services["executor"].Environment {
		t.Setenv(name, values[name])
	}
	cfg, err := config.Load("../../deploy/compose/semel.yaml")
	must(t, err)

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	ctx, stop := context.WithCancel(t.Context())
	stopped := make(chan error, 1)
	go func() { stopped <- server.Run(ctx, cfg, server.Options{Listener: listener}) }()
	p := &process{t: t, url: "http://" + listener.Addr().String()}
	p.awaitReady()
	var view intent.View
	p.call(http.MethodPost, "/v1/intents?wait=1m", agentToken, intentFor("a", "refund"), &view)
	equal(t, "the state", view.State, intent.Succeeded)
	equal(t, "effects", provider.Effects("a"), 1)
	stop()
	must(t, <-stopped)
}
