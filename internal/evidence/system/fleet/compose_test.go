package fleet_test

import (
	"net/http"
	"net/url"
	"os"
	"testing"

	natsserver "github.com/nats-io/nats-server/v2/server"
	"go.yaml.in/yaml/v3"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/config"
	"github.com/semelhq/semel/internal/dev/faulty"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/servertest"
	"github.com/semelhq/semel/internal/dev/teststack"
	"github.com/semelhq/semel/internal/server"
)

// No container runs here. This runs the executors' configuration with exactly
// the variables that docker-compose.yml passes, and reads the broker's.
func TestComposeConfiguration(t *testing.T) {
	broker, err := natsserver.ProcessConfigFile("../../../../deploy/compose/nats.conf")
	must.NoError(t, err)
	must.Equal(t, "JetStream, syncing always", broker.JetStream && broker.SyncAlways, true)

	var compose struct {
		Services map[string]struct{ Environment map[string]string }
	}
	text, err := os.ReadFile("../../../../docker-compose.yml")
	must.NoError(t, err)
	must.NoError(t, yaml.Unmarshal(text, &compose))
	stack, provider := teststack.Own(t), teststack.Provider(t, faulty.Options{})
	executor := compose.Services["executor"].Environment
	must.Equal(t, "the executor's password", executor["PGPASSWORD"], compose.Services["postgres"].Environment["POSTGRES_PASSWORD"])
	_, inURL := must.Get(url.Parse(executor["DATABASE_URL"]))(t).User.Password()
	must.Equal(t, "a password in the URL", inURL, false)

	const password = `a/b#c?d@e%f' \`
	database := must.Get(url.Parse(stack.DatabaseURL))(t)
	database.User = url.User("composed")
	_, err = stack.Pool(t).Exec(t.Context(), "CREATE ROLE composed SUPERUSER LOGIN PASSWORD $$"+password+"$$")
	must.NoError(t, err)
	values := map[string]string{"DATABASE_URL": database.String(), "PGPASSWORD": password, "NATS_URL": stack.NATSURL,
		"AGENT_TOKEN": agentToken, "OPERATOR_TOKEN": operatorToken, "PROVIDER_URL": provider.URL()}
	for name := range executor {
		t.Setenv(name, values[name])
	}
	cfg, err := config.Load("../../../../deploy/compose/semel.yaml")
	must.NoError(t, err)

	p := servertest.Host(t, cfg, server.Options{})
	p.AwaitReady()
	var view intent.View
	p.Call(http.MethodPost, "/v1/intents?wait=1m", agentToken, intentFor("a", "refund"), &view)
	must.Equal(t, "the state", view.State, intent.Succeeded)
	must.Equal(t, "effects", provider.Effects("a"), 1)
}
