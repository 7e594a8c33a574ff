package rules

import (
	"time"

	"github.com/semelhq/semel/internal/core/catalog"
	"github.com/semelhq/semel/internal/core/record"
)

// offerIsRecentFor is how long a registration is taken to be that of a running executor, which renews it every minute.
const offerIsRecentFor = 2 * time.Minute

// Offer registers this executor's tools, so that other executors record intents for them.
// As a [Request], it answers with the keys in which each tool differs from the recent registration that it replaces.
type Offer struct {
	// ByGuard says that an agent has declared the tools for its own calls. That must not change what other agents' intents go by.
	ByGuard bool
}

// IsOffer reports whether a command was made by asking for an [Offer].
func IsOffer(command Command) bool {
	asked, is := command.(*Asked[map[string][]string])
	if !is {
		return false
	}
	_, is = asked.Request.(Offer)
	return is
}

// Keys implements [Command].
func (Offer) Keys(cat *catalog.Catalog) (keys []record.Key) {
	for _, name := range cat.ToolNames() {
		keys = append(keys, record.FlowKey.Of(name), record.ToolKey.Of(name))
	}
	return keys
}

func (o Offer) step(t *tx) error {
	_, err := o.answer(t)
	return err
}

func (o Offer) answer(t *tx) (map[string][]string, error) {
	differing := map[string][]string{}
	for _, name := range t.catalog.ToolNames() {
		registration := t.spec(name).Registration
		registration.Description, registration.Input = catalog.Describe(t.catalog.Tool(name))
		registration.Policy = record.DescribePolicy(t.catalog.Tool(name).Policy, t.catalog.AgentsOf(name), t.catalog.BudgetsOf(name))
		approval := t.catalog.Tool(name).Policy.Approval
		registration.Controlled = len(t.catalog.BudgetsOf(name)) > 0 || approval != nil && approval.Approvers != nil
		registration.ByGuard = o.ByGuard && registration.ByWorker
		t.need(record.ToolKey.Of(name))
		last := t.snap.Tools.Get(name)
		if registration.ByGuard && last != nil && !last.ByGuard && !t.due(last.OfferedAt.Add(record.AbandonedAfter)) {
			continue
		}
		if last != nil && !t.due(last.OfferedAt.Add(offerIsRecentFor)) {
			differing[name] = registration.DifferingKeys(last)
		}
		t.out.Tools.Put(&registration)
		if registration.Breaker.After == 0 { // The breaker may have been turned off while it was open.
			t.closeBreaker(name)
		}
	}
	return differing, nil
}
