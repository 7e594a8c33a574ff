//go:build unix

package chaos

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/semelhq/semel/internal/evidence/chaos/audit"
)

// shown is how many violations of each rule are printed.
const shown = 10

const (
	lapsed       = "lapsed, with no word from its executor in time"
	answeredLate = "lapsed, and answered late"
	published    = "messages published to JetStream"
	writtenBack  = "intents written back from the witness"
	unsent       = "events lost with forgotten commits"
	posted       = "messages posted by HTTP"
)

// A Report is what a run did, and what its audit found.
type Report struct {
	Took                                            time.Duration
	Faults, Traffic, Attempts, Plans, Cases, Logged map[string]int
	// States counts the intents by tool and state.
	States     map[string]map[string]int
	Violations []audit.Violation
}

func newReport() *Report {
	return &Report{
		Faults: map[string]int{}, Traffic: map[string]int{}, Attempts: map[string]int{}, Plans: map[string]int{}, Cases: map[string]int{},
		States: map[string]map[string]int{},
	}
}

func (r *Report) count(records *audit.Records) {
	r.States["all"] = map[string]int{}
	for name := range records.Tools {
		r.States[name] = map[string]int{}
	}
	for _, it := range records.Intents {
		r.States["all"][it.State]++
		if byState := r.States[it.Tool]; byState != nil {
			byState[it.State]++
		}
	}
	for _, state := range records.Plans {
		r.Plans[state]++
	}
	for _, c := range records.Cases {
		if c.Open {
			r.Cases[c.Kind]++
		}
	}
	repairs := map[string]int{} // An event may come twice.
	for _, e := range records.Events {
		repairs[e.ID] = e.Restored
	}
	for _, restored := range repairs {
		r.Traffic[writtenBack] += restored
	}
	maps.Copy(r.Traffic, map[string]int{
		"intents recorded": len(records.Intents), "answers heard by agents": len(records.Answers), "events stored": len(records.Events),
		"requests at the provider": len(records.Requests), "effects at the provider": len(records.Effects),
	})
}

func (r *Report) String() string {
	var out strings.Builder
	fmt.Fprintf(&out, "Faults\n%s\nTraffic\n%s\nAttempts\n%s\n%-12s", table(r.Faults), table(r.Traffic), table(r.Attempts), "Intents")
	states := slices.Sorted(maps.Keys(r.States["all"]))
	for _, state := range states {
		fmt.Fprintf(&out, "%11s", state)
	}
	for _, name := range slices.Sorted(maps.Keys(r.States)) {
		fmt.Fprintf(&out, "\n  %-10s", name)
		for _, state := range states {
			fmt.Fprintf(&out, "%11d", r.States[name][state])
		}
	}
	fmt.Fprintf(&out, "\n\nPlans\n%s\nOpen cases\n%s\nLogged by executors\n%s\nViolations\n", table(r.Plans), table(r.Cases), table(r.Logged))
	for _, rule := range audit.Rules() {
		broken := slices.DeleteFunc(slices.Clone(r.Violations), func(v audit.Violation) bool { return v.Rule != rule })
		fmt.Fprintf(&out, "%9d  %s\n", len(broken), rule)
		for _, v := range broken[:min(len(broken), shown)] {
			fmt.Fprintf(&out, "%13s%q\n", "", v)
		}
	}
	fmt.Fprintf(&out, "\n%d violations, in %s\n", len(r.Violations), r.Took.Round(time.Second))
	return out.String()
}

func table(counts map[string]int) string {
	var out strings.Builder
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		fmt.Fprintf(&out, "%9d  %s\n", counts[name], name)
	}
	return out.String()
}
