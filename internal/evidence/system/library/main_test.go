// These tests use the root package as a program would, with real servers behind it.
package library_test

import (
	"context"
	"testing"
	"time"

	"github.com/semelhq/semel/internal/dev/servertest"
)

func TestMain(m *testing.M) { servertest.Main(m, beExecutor) }

// within returns a context that ends after the limit, or with the test.
func within(t *testing.T, limit time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), limit)
	t.Cleanup(cancel)
	return ctx
}
