package teststack

import (
	"testing"

	"github.com/semelhq/semel/internal/dev/must"
)

func TestCostCountsAllButTheTestsOwnStatements(t *testing.T) {
	t.Parallel()
	s := Metered(t)
	own := s.Pool(t)
	must.Get(own.Exec(t.Context(), "CREATE TABLE numbers (n integer)"))(t)
	cost := s.Cost(t, func() {
		must.Get(own.Exec(t.Context(), "INSERT INTO numbers SELECT generate_series(1, 5000)"))(t)
		s.exec(t, "INSERT INTO numbers SELECT generate_series(1, 100)")
	})
	if cost.Rows != 100 || cost.Pages == 0 || cost.WAL == 0 {
		t.Errorf("100 rows cost %v", cost)
	}
}
