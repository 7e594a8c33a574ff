package check

import (
	"go/build"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestItImportsOnlyTheStandardLibrary(t *testing.T) {
	pkg, err := build.ImportDir(".", 0)
	if err != nil || len(pkg.Imports) == 0 {
		t.Fatal("cannot read the imports", err)
	}
	for _, path := range pkg.Imports {
		if host, _, _ := strings.Cut(path, "/"); strings.Contains(host, ".") {
			t.Errorf("the checker imports %s, and so may share a mistake with the rules", path)
		}
	}
}

const s = time.Second

// sound is two intents of a keyed tool. The first loses a reply and is sent again, and the second follows it.
func sound() (h *History, a, b *Intent) {
	tool := &Tool{Name: "pay", Effect: Write, Owner: "finance", Retention: 100 * s, Timeout: 2 * s, Attempts: 4, Within: time.Hour}
	attempt := func(began Time, warrant string, order int) *Call {
		return &Call{Tool: tool, Permitted: true, Began: began, Deadline: began + 2*s, Ended: began + s, Reported: began + s,
			Warrant: warrant, Explained: true, Key: "key", Args: Args{Order: order}}
	}
	a = &Intent{ID: "a", Action: "a", Tool: tool, Run: "r", Args: Args{Order: 1}, Expires: Never,
		Said:     []Said{{At: 1 * s, State: "running"}, {At: 2 * s, State: "unknown"}, {At: 5 * s, State: "running"}, {At: 6 * s, State: "succeeded", Reference: "r1", Evidence: true}},
		Attempts: []*Call{attempt(1*s, "first", 1), attempt(5*s, "same_key", 1)}, Records: []Record{{ID: "r1", Taken: s, Done: s, Whole: s}}}
	b = &Intent{ID: "b", Action: "b", Tool: tool, Run: "r", Args: Args{Order: 2}, Expires: Never,
		Said:     []Said{{At: 5500 * time.Millisecond, State: "running"}, {At: 7 * s, State: "succeeded", Reference: "r2", Evidence: true}},
		Attempts: []*Call{attempt(5500*time.Millisecond, "first", 2)}, Records: []Record{{ID: "r2", Taken: 6 * s, Done: 6 * s, Whole: 6 * s}}}
	a.Told, b.Told = slices.Clone(a.Said), slices.Clone(b.Said)
	return &History{Intents: []*Intent{a, b}, Rest: time.Hour, Tools: map[string]*Tool{"pay": tool}}, a, b
}

// copyOf makes b a copy of a.
func copyOf(a, b *Intent) { b.Action, b.Args, b.Attempts[0].Args = a.Action, a.Args, a.Args }

func TestACopyThatNothingTiesToACleanSuccessIsExempt(t *testing.T) {
	h, a, b := sound()
	copyOf(a, b)
	a.Said, a.Attempts = []Said{a.Said[0], {At: 2 * s, State: "succeeded", Reference: "r1", Evidence: true}}, a.Attempts[:1]
	a.Told, b.Run = slices.Clone(a.Said), ""
	if found := Run(h); len(found) > 0 {
		t.Fatal(found)
	}
}

func TestEachFlawIsFound(t *testing.T) {
	if h, _, _ := sound(); len(Run(h)) > 0 {
		t.Fatalf("a sound history has %v", Run(h))
	}
	for want, spoil := range map[string]func(h *History, a, b *Intent){
		"took effect 2 times":          func(_ *History, a, _ *Intent) { a.Records = append(a.Records, Record{Attempt: 1}) },
		"is not on record":             func(_ *History, a, _ *Intent) { a.Said = nil },
		"ended as failed":              func(_ *History, a, _ *Intent) { a.Said[3].State = "failed" },
		"was dead at 2s, but":          func(_ *History, a, _ *Intent) { a.Said[1].State = "dead" },
		"had ended as succeeded":       func(_ *History, a, _ *Intent) { a.Said = append(a.Said, Said{At: 9 * s, State: "unknown"}) },
		"before the provider had made": func(_ *History, a, _ *Intent) { a.Records[0].Whole = Never },
		"which is not its effect":      func(_ *History, a, _ *Intent) { a.Said[3].Reference = "r2" },
		"with no evidence":             func(_ *History, a, _ *Intent) { a.Said[3].Evidence = false },
		"with no event":                func(_ *History, a, _ *Intent) { a.Told = nil },
		"met no conflict":              func(_ *History, a, _ *Intent) { a.Requests = []Request{{At: 3 * s, Kind: "changed"}} },
		"was pruned":                   func(_ *History, a, _ *Intent) { a.Requests = []Request{{At: 3 * s, Kind: "prune"}} },
		"after it was canceled":        func(_ *History, a, _ *Intent) { a.Requests = []Request{{At: 3 * s, Kind: "cancel"}} },
		"and had asked for":            func(_ *History, a, _ *Intent) { a.Attempts[1].Args.Amount++ },
		"outside the time":             func(_ *History, a, _ *Intent) { a.Expires = 4 * s },
		"no valid approval":            func(_ *History, a, _ *Intent) { a.Tool.ApproveOver, a.Args.Amount, a.Attempts[0].Args.Amount = 1, 2, 2 },
		"while its agent was stopped":  func(h *History, _, _ *Intent) { h.AgentStops = []Span{{"", 3 * s, 9 * s}} },
		"effects of one window to 2":   func(h *History, _, _ *Intent) { h.Budgets = []*Budget{{Tools: []string{"pay"}, Max: 1, Window: 9 * s}} },
		"with no room": func(h *History, a, _ *Intent) {
			h.Budgets, a.Records[0].Done = []*Budget{{Tools: []string{"pay"}, Max: 1, Window: s}}, 9*s
		},
		"cannot count":            func(h *History, _, _ *Intent) { h.Budgets = []*Budget{{Tools: []string{"pay"}, Max: 9, Sums: true}} },
		"its budgets had room":    func(h *History, _, _ *Intent) { h.Cases = []*Case{{Subject: "a", ForBudget: true}} },
		"a person had changed it": func(_ *History, a, _ *Intent) { a.Amendments = []Amendment{{At: s / 2}} },
		"by enough people": func(_ *History, a, _ *Intent) {
			a.Tool.ApproveOver, a.Tool.Approvers, a.Args.Amount, a.Attempts[0].Args.Amount = 1, 2, 2, 2
			own := Approval{By: "one", Role: Approver, Args: a.Args}
			a.Approvals = []Approval{own, own, {By: "another", Role: Approver}}
		},
		"not sure to last":          func(_ *History, a, _ *Intent) { a.Tool.Retention = 6 * s },
		"was another request":       func(_ *History, a, _ *Intent) { a.Attempts[1].Key = "new" },
		"earlier attempt had an":    func(_ *History, a, _ *Intent) { a.Attempts[1].Warrant = "not_executed" },
		"no operator granted":       func(_ *History, a, _ *Intent) { a.Attempts[1].Warrant = "operator" },
		"beyond its budget":         func(_ *History, a, _ *Intent) { a.Tool.Attempts = 1 },
		"sooner than Retry-After":   func(_ *History, a, _ *Intent) { a.Attempts[0].RetryAfter = 9 * s },
		"asks for the same effect":  func(_ *History, a, b *Intent) { b.Args, b.Attempts[0].Args = a.Args, a.Args },
		"asks for another effect":   func(_ *History, _, b *Intent) { b.Said[1].State, b.Said[1].SameAs = "duplicate", "a" },
		"in the same line":          func(_ *History, a, _ *Intent) { a.Tool.InOrder = true },
		"with 1 in flight":          func(_ *History, a, _ *Intent) { a.Tool.Concurrency = 1 },
		"after 1 in that second":    func(_ *History, a, _ *Intent) { a.Tool.Rate = 1 },
		"its tool was paused":       func(h *History, _, _ *Intent) { h.Pauses = []Span{{"pay", 3 * s, 9 * s}} },
		"its probe in flight":       func(h *History, _, _ *Intent) { h.Stops = []Span{{"pay", 3 * s, 9 * s}} },
		"no role has it":            func(h *History, _, _ *Intent) { h.Rest = 3 * s },
		"a lookup finds its effect": func(h *History, a, _ *Intent) { h.Rest, a.Tool.Lookup = 3*s, true },
		"its key was still good": func(h *History, _, _ *Intent) {
			h.Cases = []*Case{{Kind: "unknown_outcome", Subject: "a", Opened: 3 * s}}
		},
		"in one run":          func(_ *History, a, b *Intent) { copyOf(a, b) },
		"no clear answer":     func(_ *History, a, b *Intent) { copyOf(a, b); b.Run = "" },
		"one same_effect key": func(_ *History, a, b *Intent) { copyOf(a, b); a.Tool.SameEffect, b.Args.Amount = true, 9 },
		"a person had denied": func(h *History, a, b *Intent) {
			copyOf(a, b)
			a.Tool.SameEffect, h.Cases = true, []*Case{{Subject: "a", Choice: "deny", Closed: 3 * s}}
		},
		"did not do what it asks for": func(_ *History, _, b *Intent) { b.Told[1].Next, b.Told[1].SameAs = "use_result", "a" },
		"answered with replan":        func(_ *History, a, _ *Intent) { a.Told[1].Next = "replan" },
		"was called undone":           func(_ *History, a, _ *Intent) { a.Told[3].Undone = true },
		"was said not to stand": func(h *History, a, _ *Intent) {
			h.Plans = []*Plan{{ID: "p", Steps: [][]*Intent{{a}}, Told: []PlanAnswer{{At: 9 * s, Stands: []bool{false}}}}}
		},
		"was taken for a copy":      func(_ *History, _, b *Intent) { b.Origin, b.Told[1].State = Second, "duplicate" },
		"does not own its tool":     func(_ *History, a, _ *Intent) { a.ResumedBy = "logistics" },
		"never closes":              func(h *History, _, _ *Intent) { h.Cases = []*Case{{Kind: "loop", Subject: "a", Closed: Never}} },
		"before the step before it": func(h *History, a, b *Intent) { h.Plans = []*Plan{{ID: "p", Steps: [][]*Intent{{a}, {b}}}} },
		"nobody had asked for it":   func(_ *History, a, b *Intent) { a.Said[3].At, b.Undoes = 5100*time.Millisecond, a },
	} {
		h, a, b := sound()
		spoil(h, a, b)
		if found := Run(h); !slices.ContainsFunc(found, func(v *Violation) bool { return strings.Contains(v.What, want) }) {
			t.Errorf("want %q, got %v", want, found)
		}
	}
}
