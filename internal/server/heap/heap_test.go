package heap

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"runtime/metrics"
	"testing"
)

const childVariable = "SEMEL_TEST_HEAP"

var garbage []byte

// TestMain lets a test tune a process of its own, which makes four floors of garbage and reports.
func TestMain(m *testing.M) {
	if os.Getenv(childVariable) == "" {
		os.Exit(m.Run())
	}
	Tune()
	for range 4 * floor >> 16 {
		garbage = make([]byte, 1<<16)
		runtime.Gosched()
	}
	samples := []metrics.Sample{{Name: "/gc/cycles/total:gc-cycles"}, {Name: "/gc/gomemlimit:bytes"}, {Name: "/gc/gogc:percent"}}
	metrics.Read(samples)
	fmt.Println(samples[0].Value.Uint64(), samples[1].Value.Uint64(), samples[2].Value.Uint64())
}

func runChild(t *testing.T, variables ...string) (collections, limit, percent int) {
	t.Helper()
	child := exec.CommandContext(t.Context(), os.Args[0])
	child.Env = append(variables, childVariable+"=1")
	out, err := child.Output()
	if err != nil {
		t.Fatal(err)
	}
	if _, err := fmt.Sscan(string(out), &collections, &limit, &percent); err != nil {
		t.Fatal(err)
	}
	return collections, limit, percent
}

func TestGarbageIsCollectedAtTheFloor(t *testing.T) {
	t.Parallel()
	if collections, limit, _ := runChild(t); collections < 2 || collections > 12 || limit != softLimit {
		t.Errorf("%d collections, under a limit of %d", collections, limit)
	}
}

func TestTheEnvironmentStands(t *testing.T) {
	t.Parallel()
	if _, limit, percent := runChild(t, "GOGC=400", "GOMEMLIMIT=2GiB"); limit != 2<<30 || percent != 400 {
		t.Errorf("a limit of %d, and %d percent", limit, percent)
	}
}

func TestALargeHeapGrowsAsGoWouldLetIt(t *testing.T) {
	t.Parallel()
	for live, want := range map[uint64]int{0: 3200, floor / 4: 300, floor / 2: 100, floor - 1: 100, 2 * floor: 100} {
		if got := percentFor(live, 0); got != want {
			t.Errorf("with %d bytes alive: %d percent, want %d", live, got, want)
		}
	}
}
