//go:build examples

package examples_test

import (
	"net/url"
	"strings"
	"testing"
	"time"

	natsserver "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/semelhq/semel/internal/dev/faulty"
	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/testsite"
	"github.com/semelhq/semel/internal/dev/teststack"
)

func typescript(t *testing.T, s *site, args ...string) *program {
	t.Helper()
	return node(t, []string{"NATS_URL=" + s.NATSURL, "SEMEL_NAMESPACE=" + s.Namespace, "SEMEL_AGENT=support-bot"}, args...)
}

func node(t *testing.T, env []string, args ...string) *program {
	t.Helper()
	return launch(t, env, append([]string{"node", "typescript/dist/refund.js"}, args...)...)
}

func TestTypeScriptSendsAgainUntilItIsRecorded(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	typescript(t, s, "1", "1500", "1").ends(t, 1, "unconfirmed", "same id")

	// No executor has made the stream yet, so the broker drops the first message.
	conn, err := nats.Connect(s.NATSURL)
	must.NoError(t, err)
	defer conn.Close()
	sent, err := conn.SubscribeSync(s.Namespace + ".intents.support-bot")
	must.NoError(t, err)
	must.NoError(t, conn.Flush())
	agent := typescript(t, s, "1", "1500", "50")
	_, err = sent.NextMsg(time.Minute)
	must.NoError(t, err)
	s.start(t)
	agent.ends(t, 0, `"rec_1"`)
	s.WantCounts("1", 1, 1)
}

func TestTypeScriptNeedsOnlyItsOwnSubjects(t *testing.T) {
	teststack.SkipIfShort(t)
	t.Setenv("NATS_EXECUTOR_PASSWORD", "executor_password")
	t.Setenv("NATS_SUPPORT_BOT_PASSWORD", "support_password")
	t.Setenv("NATS_BILLING_BOT_PASSWORD", "billing_password")
	options, err := natsserver.ProcessConfigFile("../deploy/nats/permissions.conf")
	must.NoError(t, err)
	options.Host, options.Port, options.StoreDir = "127.0.0.1", teststack.FreePort(t), t.TempDir()
	options.NoSigs, options.NoLog = true, true
	broker, err := natsserver.NewServer(options)
	must.NoError(t, err)
	broker.Start()
	t.Cleanup(func() {
		broker.Shutdown()
		broker.WaitForShutdown()
	})
	teststack.Eventually(t, "NATS to start", func() bool { return broker.ReadyForConnections(time.Second) })
	address, err := url.Parse(broker.ClientURL())
	must.NoError(t, err)
	address.User = url.UserPassword("executor", "executor_password")

	// The permissions name the default namespace, which needs a database of its own.
	stack := *teststack.Own(t)
	stack.NATSURL, stack.Namespace = address.String(), "semel"
	s := &site{Site: testsite.Unmigrated(t, &stack)}
	s.start(t).Provider.Script("1", faulty.LoseReply)

	env := []string{"NATS_URL=" + broker.ClientURL(), "NATS_USER=support-bot", "NATS_PASSWORD=support_password", "SEMEL_NAMESPACE=semel"}
	node(t, append(env, "SEMEL_AGENT=support-bot"), "1", "1500").ends(t, 0, `"rec_1"`)
	withLogin := strings.Replace(broker.ClientURL(), "//", "//support-bot:support_password@", 1)
	node(t, []string{"NATS_URL=" + withLogin}, "1", "1500").ends(t, 0, `"rec_1"`)
	s.WantCounts("1", 2, 1)
	node(t, append(env, "SEMEL_AGENT=billing-bot"), "2", "1500").ends(t, 1, "Permissions Violation")
}
