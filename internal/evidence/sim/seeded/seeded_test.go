package seeded

import (
	"reflect"
	"strings"
	"testing"

	"github.com/semelhq/semel/internal/evidence/sim/check"
	"github.com/semelhq/semel/internal/evidence/sim/provider"
)

// TestSeeds also checks that the worlds still reach what they are meant to.
func TestSeeds(t *testing.T) {
	t.Parallel()
	tally := Tally{}
	for seed := uint64(1); seed <= seeds; seed++ {
		result := Run(seed)
		if result.Violation != nil {
			_, story := Replay(seed)
			t.Fatalf("seed %d: %v\n%s", seed, result.Violation, story)
		}
		tally.Add(result.Tally)
	}
	wanted := map[string][]string{
		"calls":      {"first", "not_executed", "same_key", "repeatable", "operator", "lookup"},
		"intents":    {"succeeded", "failed", "duplicate"},
		"plans":      {"succeeded", "failed", "undone"},
		"cases":      {"approval", "unknown_outcome", "correction", "stalled_plan", "dead_letters", "tool_stopped"},
		"acts":       {"cancel", "undo", "undo a plan", "resume", "replay", "recover", "prune", "happened", "not_happened", "deny", "approve in part", "let pass a budget", "stop or resume an agent"},
		"amendments": {"by an approver", "in a replay", "to another intent's order"},
		"failures":   {"over_budget"},
		"faults":     {"crash", "doubtful commit", "freeze before sending", "freeze before reporting", "outage of all executors"},
		"origins":    {check.First, check.Copy, check.Second, check.Imported, check.Step, check.Resumed, check.Undo, check.Direct},
		"webhooks":   {"lost", "early", "late", "repeated"},
		"edits":      {"credentials", "retention", "effect", "removal"},
	}
	for mode := range provider.Queued + 1 {
		wanted["requests"] = append(wanted["requests"], mode.String())
	}
	for group, names := range wanted {
		for _, name := range names {
			if tally[[2]string{group, name}] == 0 {
				t.Errorf("no world had %s: %s", group, name)
			}
		}
	}
}

// A run must not depend on the order of a map, on being told, or on records passing through their stored form.
func TestASeedReplaysExactly(t *testing.T) {
	t.Parallel()
	for seed := uint64(1); seed <= seeds/8; seed++ {
		a, b, c := newWorld(seed), newWorld(seed), newWorld(seed)
		a.telling, b.telling = true, true
		a.store.Unpacked, b.store.Unpacked = true, false
		if x, y := a.tell(a.play()), b.tell(b.play()); x != y || !strings.Contains(x, "EFFECT") {
			t.Fatalf("seed %d told two stories, or one with no effect:\n%s\n%s", seed, x, y)
		}
		if c.play(); !reflect.DeepEqual(a.history, c.history) {
			t.Fatalf("seed %d gave two histories", seed)
		}
	}
}

// The provider here forgets keys early, so the rules are misled and the checker must say so.
func TestAFalseContractIsCaughtAndTold(t *testing.T) {
	t.Parallel()
	tr := newTrial(provider.TimeoutAfter, contracts[0].tool, 1)
	w := tr.world(1)
	w.telling = true
	truthful := w.fault
	w.fault = func(r *request) provider.Fault {
		for _, record := range w.provider.Books(r.call.ID) {
			record.Retention = 0
		}
		return truthful(r)
	}
	tr.run(w, &score{})
	result := w.judge()
	if v := result.Violation; v == nil || v.Error() != "at most once: i1 took effect 2 times" {
		t.Fatalf("the violation is %v", v)
	}
	if story := w.tell(result); strings.Count(story, "EFFECT") != 2 || !strings.Contains(story, "i1 attempt 2 by same_key") {
		t.Fatalf("the story is not that of i1 alone:\n%s", story)
	}
}

func TestTable(t *testing.T) {
	t.Parallel()
	table, err := Table(1, 1)
	if err != nil {
		t.Fatal(err)
	}
	rows := map[string][]string{}
	for row := range strings.Lines(table) {
		if cells := strings.Split(strings.Trim(row, "| \n"), " | "); len(cells) == 5 && cells[0] != "Fault" {
			rows[cells[0]+"; "+cells[1]] = cells[2:]
			if (cells[1] == "key" || cells[0] == "outage") && !strings.HasPrefix(cells[2], "0 / 100%") {
				t.Errorf("Semel needed a person: %s", row)
			}
			if outside := strings.HasSuffix(cells[1], "†"); outside == strings.HasPrefix(cells[2], "0 /") {
				t.Errorf("Semel's duplicates are not as promised: %s", row)
			}
		}
	}
	if len(rows) != 60 {
		t.Fatalf("the table has %d rows:\n%s", len(rows), table)
	}
	for name, want := range map[string][3]string{
		"late commit, fixed; bounded lookup": {"0 / 100%", "10 / 100%", "10 / 100%"},
		"timeout after the commit; key":      {"0 / 100%", "0 / 100%", "0 / 100%"},
		"late commit, heavy-tailed; webhook": {"0 / 100%", "10 / 100%", "10 / 100%"},
		"timeout before the commit; none":    {"0 / 0%", "0 / 100%", "0 / 100%"},
	} {
		for i, cell := range rows[name] {
			if !strings.HasPrefix(cell, want[i]) {
				t.Errorf("%s: got %q, want %q", name, rows[name], want)
			}
		}
	}
}
