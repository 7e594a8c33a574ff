package drill

import (
	"fmt"
	"math"
	"slices"
	"time"
)

// A Result is how a trial ended.
type Result string

// The results. What could not be tried, or could not be judged, is NotTested.
const (
	Passed    Result = "passed"
	Failed    Result = "failed"
	NotTested Result = "not_tested"
)

// A Trial is one test of a contract.
type Trial struct {
	Name   string `json:"name"`
	Result Result `json:"result"`
	Why    string `json:"why"`
	// Value stood for {{ trial }}, and Effects is what the count command printed for it.
	Value     string `json:"value,omitempty"`
	Effects   *int   `json:"effects,omitempty"`
	FalseLine *Line  `json:"false_line,omitempty"`
}

// A Line is a place in the configuration.
type Line struct {
	Key  string `json:"key"`
	File string `json:"file,omitempty"`
	Line int    `json:"line,omitempty"`
}

// A Report keeps harm that was avoided apart from work that was done, since doing nothing makes no duplicates.
type Report struct {
	Trials []Trial `json:"trials"`
	// Duplicates and DuplicatesAvoided are nil if a second effect could have gone unseen.
	Duplicates        *int `json:"duplicates"`
	DuplicatesAvoided *int `json:"duplicates_avoided"`
	// Tasks are the intents that Semel was to carry out. Completed ones succeeded, with one effect.
	Tasks         int `json:"tasks"`
	Completed     int `json:"completed"`
	Missed        int `json:"missed"`
	Unresolved    int `json:"unresolved"`
	Interventions int `json:"interventions"`
	Calls         int `json:"calls"`
	Lookups       int `json:"lookups"`
	// RecoverySeconds is the longest time from a fault until its intent had ended or was with a person.
	RecoverySeconds float64 `json:"recovery_seconds"`
	// CostPerCorrectTask is nil with no costs, or no completed task.
	CostPerCorrectTask *float64 `json:"cost_per_correct_task"`
}

// Failed reports whether any trial did.
func (r *Report) Failed() bool {
	return slices.ContainsFunc(r.Trials, func(t Trial) bool { return t.Result == Failed })
}

// An outcome is a trial, with its share of the report's figures.
type outcome struct {
	Trial
	tally
}

type tally struct {
	tasks, completed, missed, unresolved, interventions int
	duplicates, avoided, calls, lookups                 int
	// uncounted is how many trials made requests whose effects are not known.
	uncounted int
	recovery  time.Duration
}

func (t *tally) add(more tally) {
	*t = tally{
		t.tasks + more.tasks, t.completed + more.completed, t.missed + more.missed, t.unresolved + more.unresolved, t.interventions + more.interventions,
		t.duplicates + more.duplicates, t.avoided + more.avoided, t.calls + more.calls, t.lookups + more.lookups,
		t.uncounted + more.uncounted, max(t.recovery, more.recovery),
	}
}

func (o outcome) is(result Result, format string, args ...any) outcome {
	o.Result, o.Why = result, fmt.Sprintf(format, args...)
	return o
}

func (o outcome) unjudged(err error) outcome {
	o.uncounted++
	return o.is(NotTested, "it could not be judged: %v", err)
}

func notTested(format string, args ...any) outcome { return outcome{}.is(NotTested, format, args...) }

func outcomeOfError(err error) outcome { return outcome{}.unjudged(err) }

func (d *Drill) report(outcomes []outcome) *Report {
	var sum tally
	var trials []Trial
	for _, o := range outcomes {
		sum.add(o.tally)
		o.Why = d.Config.Secrets.Scrub(o.Why)
		trials = append(trials, o.Trial)
	}
	r := &Report{
		Trials: trials, Tasks: sum.tasks, Completed: sum.completed, Missed: sum.missed, Unresolved: sum.unresolved, Interventions: sum.interventions,
		Calls: sum.calls, Lookups: sum.lookups, RecoverySeconds: float64(sum.recovery.Milliseconds()) / 1000,
	}
	if d.counter != nil && (sum.uncounted == 0 || sum.duplicates > 0) {
		r.Duplicates, r.DuplicatesAvoided = &sum.duplicates, &sum.avoided
	}
	if d.Costs != nil && sum.completed > 0 {
		each := d.Costs.of(sum, d.tool.Policy.Undo != nil) / float64(sum.completed)
		r.CostPerCorrectTask = new(math.Round(each*1e9) / 1e9)
	}
	return r
}
