package intake

import (
	"testing"

	"github.com/semelhq/semel/internal/dev/must"
	"github.com/semelhq/semel/internal/dev/testsite"
	"github.com/semelhq/semel/internal/dev/teststack"
)

func TestMain(m *testing.M) { teststack.Main(m) }

// A site is a schema with only the outbox.
type site struct{ *testsite.Site }

func emptySite(t *testing.T) *site {
	t.Parallel()
	return &site{testsite.Unmigrated(t, teststack.Shared(t))}
}

func newSite(t *testing.T) *site {
	s := emptySite(t)
	must.NoError(t, Install(t.Context(), s.DB, s.Namespace))
	return s
}

func (s *site) awaitRows(n int) {
	s.T.Helper()
	teststack.Eventually(s.T, "confirmed rows to be removed", func() bool { return s.Count("intake") == n })
}
