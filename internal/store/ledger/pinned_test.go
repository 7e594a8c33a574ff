package ledger

import "testing"

// During a rollout, executors of two versions must take the same locks, so mend the code and never this number.
func TestLockIDsNeverChange(t *testing.T) {
	t.Parallel()
	if got, want := lockID("semel", "irefund-1"), int64(6831335082165598931); got != want {
		t.Errorf("the lock's id is %d, and was %d", got, want)
	}
}
