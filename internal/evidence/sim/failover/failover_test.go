package failover

import "testing"

// Two faults take minutes, and are left to `simulate -failovers`.
func TestOneFaultBreaksNoPromise(t *testing.T) {
	t.Parallel()
	if _, err := (Model{Faults: 1, Backups: 1, Commits: 3}).Explore(); err != nil {
		t.Fatal(err)
	}
}

func TestEachRuleIsNeeded(t *testing.T) {
	t.Parallel()
	for _, rule := range Rules()[:6] {
		if _, err := (Model{Faults: 1, Backups: 1, Commits: 3, Without: rule}).Explore(); err == nil {
			t.Errorf("no promise is broken without the rule that %s", rule)
		}
	}
}
