//go:build unix && chaos

package chaos

import (
	"os"
	"strings"
	"testing"
	"time"
)

func TestMain(m *testing.M) {
	Child()
	m.Run()
}

// ownTemp is a TMPDIR that PostgreSQL's user can enter, and that must be left empty.
func ownTemp(t *testing.T) {
	t.Helper()
	dir, err := os.MkdirTemp("", "semel-test-")
	if err == nil {
		err = os.Chmod(dir, 0o711)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("TMPDIR", dir)
	t.Cleanup(func() {
		if err := os.Remove(dir); err != nil {
			t.Error(err)
		}
	})
}

func TestEveryFaultLeavesThePromiseKept(t *testing.T) {
	ownTemp(t)
	// The freeze is long enough for an attempt to lapse.
	o := Options{Intents: 600, Kills: 3, Seed: 1, Freeze: 3500 * time.Millisecond, Limit: 5 * time.Minute}
	report, err := Run(t.Context(), o, t.Output())
	if err != nil {
		t.Fatal(err)
	}
	t.Log(report)
	if len(report.Violations) > 0 {
		t.Errorf("the audit found %d violations", len(report.Violations))
	}
	for _, share := range killsPer {
		if report.Faults[share.kind] == 0 {
			t.Errorf("never happened: %s", share.kind)
		}
	}
	if report.Traffic["intents recorded"] < o.Intents || report.Attempts[lapsed] == 0 {
		t.Error("too few intents were recorded, or no fault caught a call")
	}
	if report.Traffic[writtenBack] == 0 {
		t.Error("no loss made the database forget an intent")
	}
	for name := range tools {
		if report.States[name]["succeeded"] == 0 {
			t.Errorf("nothing succeeded on the tool %s", name)
		}
	}
}

func TestARunFailsAtItsLimit(t *testing.T) {
	ownTemp(t)
	_, err := Run(t.Context(), Options{Intents: 600, Kills: 3, Freeze: time.Second, Limit: 500 * time.Millisecond}, t.Output())
	if err == nil || !strings.Contains(err.Error(), "raise -limit") {
		t.Fatalf("got %v", err)
	}
}
