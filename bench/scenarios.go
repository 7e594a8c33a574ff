package main

import (
	"context"
	"slices"
	"strings"

	"github.com/semelhq/semel/internal/dev/faulty"
)

// A scenario is one question, and those of whom it is asked.
type scenario struct {
	id         string
	contenders []contender
	provider   faulty.Options
	// play returns its part of the report, and leaves its figures with the runner.
	play func(ctx context.Context, r *runner, contenders []contender) (string, error)
}

func allScenarios(o options) []scenario {
	var rivers []contender
	for _, size := range o.riverPools {
		rivers = append(rivers, riverJobs(size))
	}
	library, stream, dbos := semelLibrary(), semelIntents(), dbosWorkflows()
	return []scenario{
		{id: "waiting", play: waiting, contenders: slices.Concat([]contender{library, stream, semelPlans()}, rivers, []contender{dbos})},
		{id: "flood", play: flood, contenders: []contender{library, stream, riverBatches(o.riverPools[0]), dbos}},
		{id: "latency", play: latency, contenders: []contender{library, stream, rivers[0], dbos}},
		{id: "scaling", play: scaling, contenders: []contender{semelFleet(1), semelFleet(fleetSize)}, provider: faulty.Options{Latency: o.slowCall}},
		{id: "idle", play: idle, contenders: []contender{library}},
		{id: "lost", play: lost, contenders: []contender{library, rivers[0], dbos, dbosRetrying()}},
		{id: "large", play: large, contenders: databases()}, // last, since it leaves the disk busy
	}
}

// scenarios is what -scenario and -only leave.
func scenarios(o options) (chosen []scenario) {
	for _, sc := range allScenarios(o) {
		sc.contenders = slices.DeleteFunc(sc.contenders, func(c contender) bool {
			return len(o.only) > 0 && !slices.ContainsFunc(o.only, func(prefix string) bool { return strings.HasPrefix(c.id, prefix) })
		})
		if len(sc.contenders) > 0 && (len(o.scenarios) == 0 || slices.Contains(o.scenarios, sc.id)) {
			chosen = append(chosen, sc)
		}
	}
	return chosen
}

// play gives a scenario an empty provider, and drops its schemas afterwards, so that no scenario weighs on the next.
func (r *runner) play(ctx context.Context, sc scenario) (string, error) {
	r.scenario, r.orders = sc.id, nil
	if err := r.stack.newProvider(sc.provider); err != nil {
		return "", err
	}
	text, err := sc.play(ctx, r, sc.contenders)
	for i := 0; i < len(sc.contenders) && err == nil; i++ {
		err = r.stack.drop(ctx, r.schema(sc.contenders[i]))
	}
	return text, err
}
