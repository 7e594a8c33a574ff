package cli

import (
	"fmt"
	"strings"
	"testing"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/dev/faulty"
	"github.com/semelhq/semel/internal/dev/teststack"
	"github.com/semelhq/semel/internal/text/terminal"
)

func TestDecidingCases(t *testing.T) {
	w := newWorld(t)
	w.Provider.Script("lost", faulty.LoseReply)
	w.Provider.Script("missed", faulty.LoseRequest)
	w.submit(pay("yes", 999) + pay("no", 999) + pay("lost", 1) + pay("missed", 1)).is(4)
	yes, no, lost := w.caseOf("yes"), w.caseOf("no"), w.caseOf("lost")
	w.sam("case show", yes).is(0, `"amount":999`, "semel case approve "+yes+" --note", "semel case deny "+yes)
	w.sam("intent explain lost").is(0, "may or may not", "Warrant first", "What does it wait for?", lost)
	w.as("kim", "", "case", "approve", yes, "--note", "fine").is(1, "finance")
	w.sam("case deny --note never", no).is(0, "deny by sam")
	w.as("sam", "\ufeff"+no+"\r\ncase-none\r\n\r\n"+yes+"\r\n", "case", "approve", "--note", "checked the order").
		is(1, "already decided", "case-none", "yes approve by sam")
	w.sam("case approve --note nothing").is(1, "holds no id")
	w.sam("intent show yes --wait 1m").is(0)
	w.sam("intent explain yes").is(0, "Approved by sam (finance)", "checked the order", "Attempt 1 ended as succeeded")
	w.sam("intent show no --wait 1m").is(3, "denied")
	w.sam(`case resolve --happened --result {"n":9007199254740993} --reference re_1 --note seen`, lost).is(0)
	w.sam("intent show lost").is(0, `Result {"n":9007199254740993}`, "Reference re_1")
	w.sam("case resolve --not-happened --retry --note absent", w.caseOf("missed")).is(0)
	w.sam("intent show missed --wait 1m").is(0, "Attempts 2")
	w.sam("case list --closed").is(0, yes, "deny by sam")
	w.effects(map[string]int{"yes": 1, "no": 0, "lost": 1, "missed": 1})
}

func TestCancelAndUndoSayWhatStands(t *testing.T) {
	w := newWorld(t)
	w.Provider.Script("lost", faulty.LoseReply)
	w.submit(pay("held", 999) + pay("paid", 1) + pay("lost", 1) + `{"id": "final", "tool": "unpay"}`).is(4)
	w.sam("intent cancel held").is(0, "canceled")
	w.sam("intent cancel lost").is(4, "may have taken effect")
	w.sam("intent cancel paid").is(1, "too late")
	w.sam("intent undo paid --wait 1m").is(0, "paid~undo succeeded")
	w.sam("intent undo paid --wait 1m").is(0)
	if listed := w.sam("intent list --tool pay --state succeeded").is(0).stdout; !strings.HasSuffix(listed, " undone\n") {
		t.Errorf("the list is %q", listed)
	}
	w.sam("intent undo final --wait 1m").is(5, "its effect stands")
	w.sam("case acknowledge --note corrected", w.caseOf("final")).is(0)
	w.effects(map[string]int{"held": 0, "paid": 1, "undo-paid": 1})
}

func TestAContradictedFailureIsNeverSaidToHaveHadNoEffect(t *testing.T) {
	w := newWorld(t)
	w.Provider.Script("lost", faulty.LoseReply)
	w.Provider.Always("lookup", faulty.Refuse(500))
	w.submit(`{"id": "p", "steps": [{"name": "one", "tool": "asked", "args": {"order": "lost"}}]}`).is(4)
	// The owner says that it did not happen while a lookup, which will find it, is under way.
	found := make(chan struct{})
	w.Provider.Always("lookup", faulty.HangUntil(found))
	if err := w.Provider.AwaitEffects(t.Context(), "lookup", 1); err != nil {
		t.Fatal(err)
	}
	w.sam("case resolve --not-happened --note absent", w.caseOf("p~one")).is(0)
	w.sam("intent show p~one --wait 1m").is(3)
	close(found)
	teststack.Eventually(t, "the contradiction", func() bool { return w.sam("case list --ids --kind contradiction").stdout != "" })

	contradiction := w.caseOf("p~one")
	w.sam("case show", contradiction).is(0, "What is known It stands as failed, but")
	w.sam("case acknowledge --note counted", contradiction).is(0)
	w.sam("intent explain p~one").is(0, "It stands as failed, but")
	w.sam("intent list").is(0, "contradicted")
	w.sam("intent show p~one --wait 1m").is(4)
	w.sam("intent cancel p~one").is(4, "may have taken effect")
	w.sam("plan show p --wait 1m").is(4, "one asked failed in doubt", "In doubt one")
	w.effects(map[string]int{"lost": 1})
}

func TestAPlanThatIsStalledByItsStepsTwinSaysHowToResume(t *testing.T) {
	w := newWorld(t)
	const call = `"tool": "pay", "args": {"order": "twin", "amount": 999}`
	w.submit(`{"id": "twin", "run": "r", ` + call + `} {"id": "p", "run": "r", "steps": [{"name": "one", ` + call + `}]}`).is(5)
	w.sam("case deny --note never", w.caseOf("twin")).is(0)
	teststack.Eventually(t, "the plan to stall", func() bool { return w.sam("plan show p --wait 1m").code == 3 })
	w.sam("plan show p").is(0, "Stalled by p~one, same as twin, which did not do what it asks for", "semel plan resume p --replaces p~one")
	w.sam(`plan resume p --replaces p~one --wait 1m --args {"order":"other"}`).is(5, "held") // It follows a denial.
	w.sam("case approve --note fine", w.caseOf("p~one~2")).is(0)
	w.sam("plan show p --wait 1m").is(0)
	w.effects(map[string]int{"twin": 0, "other": 1})
}

func TestAStalledPlanIsResumedAndUndone(t *testing.T) {
	w := newWorld(t)
	w.Provider.Script("bad", faulty.Refuse(400))
	w.submit(`{"id": "p", "steps": [{"name": "one", "tool": "pay", "args": {"order": "one"}},
		{"name": "two", "tool": "pay", "args": {"order": "bad"}}, {"name": "three", "tool": "pay", "args": {"order": "three"}}]}`).is(3)
	w.sam("plan show p").is(0, "p stalled", "one pay succeeded stands", "two pay failed none", "three pay not started",
		"What stands one", "Waits for the role finance", "semel plan resume p --replaces p~two")
	w.sam("case show", w.caseOf("p")).is(0, "semel plan undo p", "semel case acknowledge")
	w.sam(`plan resume p --replaces p~two --wait 1m --args`, "@"+tempFile(t, `{"order": "two"}`)).is(0, "What stands one, two, three")
	w.sam(`plan resume p --replaces p~two --args {"order":"other"}`).is(1, "already replaced")
	w.sam("plan undo p --wait 1m").is(0, "p undone", "its undo unpay succeeded", "What stands nothing")
	w.effects(map[string]int{"one": 1, "two": 1, "three": 1, "other": 0, "undo-one": 1, "undo-two": 1, "undo-three": 1})
}

func TestDeadLettersAreActedOnOnlyAsSelected(t *testing.T) {
	w := newWorld(t)
	w.Provider.Always("", faulty.Refuse(429))
	w.Provider.Script("c", faulty.Refuse(401))
	w.submit(pay("a", 1) + pay("b", 1) + pay("c", 1)).is(3)
	w.Provider.Always("", faulty.Succeed)
	if _, err := w.JetStream(t).Publish(t.Context(), w.Namespace+".intents.bot", []byte("not json")); err != nil {
		t.Fatal(err)
	}
	var unreadable string
	teststack.Eventually(t, "the unreadable message", func() bool {
		unreadable = strings.TrimSpace(w.sam("dead list --code unreadable --ids").stdout)
		return unreadable != ""
	})
	w.sam("dead show", unreadable).is(0, "Message not json")
	w.sam("tool list").is(0, "pay write no no finance 3 dead")
	w.sam("dead replay --tool pay --until 1h --note n --yes").is(0, "Nothing matches")
	w.as("kim", "", "dead", "replay", "a", "--note", "n", "--yes").is(1)
	if r := w.sam("dead discard --code fatal --note n --yes").is(0, "1 discarded"); strings.Count(r.stdout, "COUNT") != 1 || strings.Contains(r.stderr, "COUNT") {
		t.Error("the summary is not printed once, as data")
	}
	done := decode[intent.BulkResult](w.sam("dead replay --tool pay --limit 1 --note n --yes --json").is(0))
	if len(done.Items) != 1 || done.Items[0].ID != "a" || !done.More {
		t.Errorf("a limit of one gave %+v", done)
	}
	w.sam("intent show a --wait 1m").is(0)
	w.effects(map[string]int{"a": 1, "b": 0, "c": 0})
	w.as("sam", "a\nb\n", "dead", "replay", "-", "--note", "n", "--yes").is(0, "1 replayed")
	w.sam("intent show b --wait 1m").is(0)
	w.effects(map[string]int{"a": 1, "b": 1, "c": 0})
}

func TestListedIDsNameTheSameIntentsInTheNextCommand(t *testing.T) {
	w := newWorld(t)
	w.Provider.Always("", faulty.Refuse(429))
	w.Provider.Always("bystander0", faulty.Refuse(401))
	w.Provider.Always("bystander1", faulty.Refuse(401))
	// Each of these could be taken for one of the bystanders.
	for i, id := range []string{`a `, `\"a\"`, `\u00a0a`, `\ufeffa`, `a\u200b`} {
		w.submit(fmt.Sprintf(`{"id": "%s", "tool": "pay", "args": {"order": "odd%d"}}`, id, i), "--wait", "1m").is(3)
	}
	for i, id := range []string{`a`, `a\\u200b`} {
		w.submit(fmt.Sprintf(`{"id": "%s", "tool": "unpay", "args": {"order": "bystander%d"}}`, id, i), "--wait", "1m").is(3)
	}
	listed := w.sam("dead list --tool pay --ids").is(0).stdout
	w.as("sam", listed, "dead", "discard", "-", "--note", "n", "--yes").is(0, "5 discarded")
	w.sam("dead list --tool pay").is(0, "No dead letter")
	if left := decode[intent.Page[intent.DeadLetter]](w.sam("dead list --json").is(0)); len(left.Items) != 2 {
		t.Errorf("of the bystanders there are left %+v", left.Items)
	}
}

func TestASummaryIsBoundedAndCountsEverything(t *testing.T) {
	t.Parallel()
	items := []intent.BulkItem{{ID: "a", Action: intent.Replay, Why: "same"}, {ID: "b", Action: intent.Replay, Why: "same"}}
	for i := range 100 {
		items = append(items, intent.BulkItem{ID: "x", Action: intent.Skip, Why: fmt.Sprint(i)})
	}
	var out strings.Builder
	terminal.NewScreen(&out).Table(summary(items))
	result{t: t, stdout: out.String()}.is(0, "WHY 2 replay a same", "81 skip other reasons")
}
