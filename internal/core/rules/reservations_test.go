package rules

import (
	"slices"
	"testing"

	"github.com/semelhq/semel/dedupe"
	"github.com/semelhq/semel/internal/core/record"
)

func TestNoCommandJumpsALineThatItReadWithoutNamingIt(t *testing.T) {
	t.Parallel()
	line := []record.Key{lineKey(dedupe.NewMark("a line"))}
	var reserved Reservations
	reserved.Step(Tick{ID: "a"}, nil, func() *Outcome { return &Outcome{Needs: []record.Key{intentKey("other")}, linesRead: line} })
	later := reserved.Step(Tick{ID: "b"}, nil, func() *Outcome { return &Outcome{Job: &Job{}, linesRead: line} })
	if later.Job != nil || !slices.Equal(later.Needs, line) {
		t.Errorf("the later command began %v, and names %v for the next batch", later.Job, later.Needs)
	}
}
