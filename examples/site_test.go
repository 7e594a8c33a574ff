package examples_test

import (
	"os"
	"strings"
	"testing"

	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/servertest"
	"github.com/semelhq/semel/internal/dev/testsite"
	"github.com/semelhq/semel/internal/dev/teststack"
	"github.com/semelhq/semel/internal/server"
)

func TestMain(m *testing.M) { teststack.Main(m) }

const token = "agent-0123456789abcdef"

// A site is an executor that runs this folder's semel.yaml, and its provider.
type site struct {
	*testsite.Site
	url string
}

func newSite(t *testing.T) *site {
	t.Helper()
	return &site{Site: testsite.Unmigrated(t, teststack.Shared(t))}
}

// start runs the executor. edits are pairs of old and new text for its configuration.
func (s *site) start(t *testing.T, edits ...string) *site {
	t.Helper()
	file, err := os.ReadFile("semel.yaml")
	must.NoError(t, err)
	edits = append(edits, "${SEMEL_TOKEN}", token, "${PAY_URL}", s.Provider.URL())
	text := strings.NewReplacer(edits...).Replace(string(file))
	s.url = servertest.Start(t, servertest.Config(t, s.Stack, text), server.Options{})
	return s
}
