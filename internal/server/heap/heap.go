// Package heap tunes the garbage collector of a process that is Semel's own.
// The Go library never uses it, since there the process is the user's.
package heap

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
)

const (
	// floor is the size below which the heap is not collected. Little of a flood stays
	// alive, so by Go's own rule it would be collected after every few commits.
	floor = 128 << 20
	// softLimit leaves a quarter of 1 GiB for the program's code, and for a heap that grows while it is collected.
	softLimit = 768 << 20

	defaultPercent = 100
	// runtimeFloor is Go's own floor at defaultPercent. It grows in step with the percentage.
	runtimeFloor = 4 << 20
)

var once sync.Once

// Tune gives the heap its floor unless GOGC is set, and its soft limit unless GOMEMLIMIT is.
func Tune() {
	once.Do(func() {
		if os.Getenv("GOMEMLIMIT") == "" {
			debug.SetMemoryLimit(softLimit)
		}
		if os.Getenv("GOGC") == "" {
			keepFloor()
		}
	})
}

// keepFloor sets when the next collection comes, and has itself called again after that.
func keepFloor() {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}, {Name: "/gc/scan/globals:bytes"}}
	metrics.Read(samples)
	live := samples[0].Value.Uint64()
	roots := samples[1].Value.Uint64() + samples[2].Value.Uint64()
	debug.SetGCPercent(percentFor(live, roots))
	// An object with a pointer is never packed with others, so the next collection frees it.
	runtime.AddCleanup(new(*byte), func(struct{}) { keepFloor() }, struct{}{})
}

// percentFor is the GOGC at which the heap grows to the floor, or as Go would let it if that is more.
func percentFor(live, roots uint64) int {
	if live >= floor {
		return defaultPercent
	}
	percent := 100 * (floor - live) / max(live+roots, 1)
	return int(min(max(percent, defaultPercent), defaultPercent*floor/runtimeFloor))
}
