package executor

import (
	"testing"
	"time"

	"github.com/semelhq/semel/internal/dev/must"
)

func TestASlowArrivalHoldsUpOnlyItsAgentAndItsLines(t *testing.T) {
	t.Parallel()
	var q arrivals
	admitted, finish := make(chan string, 4), make(chan struct{})
	add := func(name, agent, orderedTool string) {
		q.add(&arrival{agent: agent, orderedTool: orderedTool, admit: func(bool) { admitted <- name }})
	}
	q.add(&arrival{agent: "bot", orderedTool: "ship", admit: func(bool) { <-finish }})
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

func TestOnlyALateArrivalInACrowdGoesUnchecked(t *testing.T) {
	t.Parallel()
	late, soon := time.Now().Add(-2*checkWithin), time.Now().Add(time.Hour)
	for name, c := range map[string]struct {
		first   arrival
		waiting int
		want    bool
	}{
		"in a crowd":      {arrival{since: late}, crowdFrom, true},
		"among fewer":     {arrival{since: late}, crowdFrom - 1, false},
		"among large":     {arrival{since: late, size: crowdBytes}, 1, true},
		"in time":         {arrival{since: soon}, crowdFrom, false},
		"it joins a line": {arrival{since: late, orderedTool: "ship"}, crowdFrom, false},
	} {
		q := &arrivals{waiting: []*arrival{&c.first}}
		for len(q.waiting) < c.waiting {
			q.waiting = append(q.waiting, &arrival{})
		}
		q.timer = time.AfterFunc(time.Hour, func() {}) // Nothing else is to be run.
		must.Equal(t, name, q.next(nil).unchecked, c.want)
	}
}
