//go:build pgbouncer

package cli

import (
	"testing"

	"github.com/semelhq/semel/internal/dev/teststack"
)

func TestRelayBehindPgBouncer(t *testing.T) {
	t.Parallel()
	stack := teststack.Shared(t)
	pooled := stack.PgBouncer(t)
	for _, namespace := range []string{stack.Namespace, stack.Namespace + "b"} { // the second meets the sessions that the first has used
		stack.Namespace = namespace
		relayReaches(t, stack, pooled)
	}
}
