package rules_test

import (
	"slices"
	"testing"
	"time"

	"github.com/semelhq/semel/internal/core/catalog"
	"github.com/semelhq/semel/internal/core/rules"
	"github.com/semelhq/semel/internal/evidence/sim"
	"github.com/semelhq/semel/tool"
)

func TestAnOfferNamesTheKeysThatDiffer(t *testing.T) {
	t.Parallel()
	w := sim.New(1)
	executor := func(declaration string, agents map[string][]string) *catalog.Current {
		pay := declare(w.Provider, parseWords(t, "tool pay "+declaration))
		return catalog.NewCurrent(catalog.New(catalog.Spec{Namespace: "semel", Tools: map[string]*tool.Tool{"pay": pay}, Agents: agents}))
	}
	old := executor("key=1h", map[string][]string{"bot": {"mail"}})
	next := executor("key=2h order_by=order", map[string][]string{"bot": {"mail", "pay"}})
	differing := []string{"agents", "idempotency.retention", "order_by"}
	for i, c := range []struct {
		after time.Duration
		on    *catalog.Current
		want  []string
	}{
		{0, old, nil},
		{time.Second, next, differing},
		{time.Minute, old, differing},
		{time.Minute, old, nil},
		{time.Hour, next, nil},
	} {
		w.Run(c.after)
		offer := rules.Ask(rules.Offer{})
		w.Do(c.on, rules.Input{Command: offer})
		if got := offer.Answer["pay"]; w.Err != nil || !slices.Equal(got, c.want) {
			t.Errorf("offer %d differs in %v, want %v (%v)", i+1, got, c.want, w.Err)
		}
	}
}
