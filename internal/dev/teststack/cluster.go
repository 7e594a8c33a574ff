package teststack

import (
	"testing"

	"github.com/semelhq/semel/internal/dev/devstack"
	"github.com/semelhq/semel/internal/dev/must"
)

// Clustered returns the shared PostgreSQL with three NATS nodes that are this
// test's alone, in Cluster. NATSURL lists them all, and NATS is nil.
func Clustered(t testing.TB) *Stack {
	t.Helper()
	s := *Shared(t)
	cluster, err := devstack.StartNATSCluster(t.Context())
	must.Succeed(t, "start the NATS cluster", err)
	t.Cleanup(func() { must.Succeed(t, "stop the NATS cluster", cluster.Stop()) })
	s.Cluster, s.NATSURL, s.NATS = cluster, cluster.URL(), nil
	return &s
}

// Leader waits until a node of Cluster leads the stream of that full name, and returns its number.
func (s *Stack) Leader(t testing.TB, stream string) int {
	t.Helper()
	node, err := s.Cluster.Leader(t.Context(), stream)
	must.Succeed(t, "find the leader", err)
	return node
}
