package executor

import (
	"testing"

	"github.com/semelhq/semel/internal/dev/must"
)

func TestASlowArrivalHoldsUpOnlyItsAgentAndItsLines(t *testing.T) {
	t.Parallel()
	var q arrivals
	admitted, finish := make(chan string, 4), make(chan struct{})
	add := func(name, agent, orderedTool string) {
		q.add(&arrival{agent, orderedTool, func() { admitted <- name }})
	}
	q.add(&arrival{"bot", "ship", func() { <-finish }})
	add("its agent's", "bot", "")
	add("its tool's", "peer", "ship")
	add("behind that", "peer", "")
	add("another's", "third", "pay")
	must.Equal(t, "what goes on", <-admitted, "another's")
	close(finish)
	must.Equal(t, "what follows", <-admitted != "behind that", true)
	rest := []string{<-admitted, <-admitted}
	must.Equal(t, "the order of one agent's messages is kept", rest[0] == "behind that" && rest[1] == "its tool's", false)
}
