package examples_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/semelhq/semel/internal/config"
	"github.com/semelhq/semel/internal/dev/faulty"
	"github.com/semelhq/semel/internal/dev/servertest"
	"github.com/semelhq/semel/internal/dev/teststack"
	"github.com/semelhq/semel/internal/server"
)

func TestMain(m *testing.M) { teststack.Main(m) }

const token = "agent-0123456789abcdef"

// A site is an executor that runs this folder's semel.yaml, and its provider.
type site struct {
	*teststack.Stack
	provider *faulty.Provider
	url      string
}

func newSite(t *testing.T) *site {
	t.Helper()
	return &site{Stack: teststack.Shared(t), provider: teststack.Provider(t, faulty.Options{KeepsKeys: time.Hour})}
}

// start runs the executor. edits are pairs of old and new text for its configuration.
func (s *site) start(t *testing.T, edits ...string) *site {
	t.Helper()
	file, err := os.ReadFile("semel.yaml")
	must(t, err)
	edits = append(edits, "${SEMEL_TOKEN}", token, "${PAY_URL}", s.provider.URL())
	text := strings.NewReplacer(edits...).Replace(string(file))
	cfg, err := config.Parse("semel.yaml",
		fmt.Appendf(nil, "%s\ndatabase: %q\nnats: %q\nnamespace: %s\n", text, s.DatabaseURL, s.NATSURL, s.Namespace))
	must(t, err)
	s.url = servertest.Start(t, cfg, server.Options{})
	return s
}

func (s *site) expect(t *testing.T, order string, requests, effects int) {
	t.Helper()
	if r, e := len(s.provider.Requests(order)), s.provider.Effects(order); r != requests || e != effects {
		t.Errorf("order %s had %d requests and %d effects, want %d and %d", order, r, e, requests, effects)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
