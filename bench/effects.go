package main

import (
	"fmt"

	"github.com/semelhq/semel/internal/dev/faulty"
)

// checkEffects fails unless the provider holds one effect of the right amount for each order, and no other.
func checkEffects(provider *faulty.Provider, orders []string) error {
	for _, name := range orders {
		if n := provider.Effects(name); n != 1 {
			return fmt.Errorf("the provider has %d effects for %s, and should have 1", n, name)
		}
	}
	effects := provider.Ledger()
	if len(effects) != len(orders) {
		return fmt.Errorf("the provider has %d effects for %d jobs", len(effects), len(orders))
	}
	for _, effect := range effects {
		if effect.Amount != amount {
			return fmt.Errorf("the provider refunded %d for %s, and was to refund %d", effect.Amount, effect.Order, amount)
		}
	}
	return nil
}
