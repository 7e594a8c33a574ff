package server

import (
	"testing"

	"github.com/semelhq/semel/internal/dev/must"
)

func TestClientsLeaveDescriptorsForTheExecutor(t *testing.T) {
	t.Parallel()
	must.DeepEqual(t, []int64{maxClients(256), maxClients(4096), maxClients(4098)}, []int64{128, 2048, 2050})
}
