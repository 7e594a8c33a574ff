package intake

import (
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/semelhq/semel/internal/dev/teststack"
)

func TestMain(m *testing.M) { teststack.Main(m) }

// A site is a schema with only the outbox. In its statements, @ stands for the schema's name.
type site struct {
	*teststack.Stack
	t    *testing.T
	pool *pgxpool.Pool
}

func emptySite(t *testing.T) *site {
	t.Parallel()
	s := &site{Stack: teststack.Shared(t), t: t}
	s.pool = s.Pool(t)
	return s
}

func newSite(t *testing.T) *site {
	s := emptySite(t)
	s.must(Install(t.Context(), s.pool, s.Namespace))
	return s
}

func (s *site) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *site) sql(text string) string { return strings.ReplaceAll(text, "@", s.Namespace) }

func (s *site) exec(text string, args ...any) {
	s.t.Helper()
	_, err := s.pool.Exec(s.t.Context(), s.sql(text), args...)
	s.must(err)
}

func (s *site) rows() (n int) {
	s.t.Helper()
	s.must(s.pool.QueryRow(s.t.Context(), s.sql("SELECT count(*) FROM @.intake")).Scan(&n))
	return n
}

func (s *site) awaitRows(n int) {
	s.t.Helper()
	teststack.Eventually(s.t, "confirmed rows to be removed", func() bool { return s.rows() == n })
}
