package main

import (
	"context"
	"fmt"

	"github.com/semelhq/semel/internal/dev/faulty"
)

const (
	fleetSlots = 64
	fleetSize  = 4
)

func semelFleet(executors int) contender {
	return contender{
		id: fmt.Sprintf("semel_fleet_%d", executors), title: fmt.Sprintf("Semel, fleet of %d", executors),
		jobs: 1, fleet: executors, start: semelWith(lone, executors, fleetSlots),
	}
}

// scaling has two submitters for each slot of the larger fleet, so that work always waits.
func scaling(ctx context.Context, r *runner, contenders []contender) (string, error) {
	l := load{count: r.waves * fleetSlots, primers: fleetSlots, drive: closedLoop(2 * fleetSize * fleetSlots)}
	results, err := r.interleave(ctx, l, contenders)
	if err != nil {
		return "", err
	}
	var rows [][]string
	for _, c := range results {
		m, most := c.at(0.5), float64(c.fleet*fleetSlots)/r.slowCall.Seconds()
		r.keep(c.contender, "rate", m[perSecond])
		rows = append(rows, []string{
			c.title, number(m[perSecond], 0), number(c.at(0)[perSecond], 0) + " to " + number(c.at(1)[perSecond], 0),
			number(100*m[perSecond]/most, 0), number(m[commits], 3), number(m[wal], 0), number(m[busy], 0),
		})
	}
	return fmt.Sprintf("A provider that takes %s, and %d slots an executor: medians of %d rounds of %d jobs a slot.\n\n", r.slowCall, fleetSlots, r.rounds, r.waves) +
		markdown([]string{"Contender", "Jobs/s, steady", "Range of rounds", "Slots in use %", "Commits a job", "WAL bytes a job", "Machine busy %"}, rows), nil
}

// steadyRate leaves out the start and the end of a turn. Slots tend to finish together, so it
// spans whole waves. It needs two, and is otherwise the rate that it is given.
func steadyRate(effects []faulty.Effect, slots int, otherwise float64) float64 {
	waves := len(effects) / slots
	first, last := slots*(waves/8), slots*(waves-1-waves/8)
	if last <= first {
		return otherwise
	}
	return float64(last-first) / effects[last].Time.Sub(effects[first].Time).Seconds()
}
