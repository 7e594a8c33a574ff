package cli

import (
	"fmt"
	"strings"
	"testing"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/wire"
	"github.com/semelhq/semel/internal/dev/faulty"
	"github.com/semelhq/semel/internal/dev/must"
)

// keyOf is the key of an intent's last attempt.
func (w *world) keyOf(id string) string {
	attempts := decode[intent.Explanation](w.sam("intent explain --json", id)).Attempts
	return attempts[len(attempts)-1].Key
}

func actionsOf(r result) string {
	var actions []string
	for _, item := range decode[wire.Reconciliation](r.is(0)).Items {
		actions = append(actions, fmt.Sprint(item.ID, ":", item.Action, item.Lines))
	}
	return strings.Join(actions, " ")
}

func TestReconcile(t *testing.T) {
	w := newWorld(t)
	w.Provider.Script("lost", faulty.LoseRequest, faulty.LoseReply)
	w.Provider.Script("missing", faulty.LoseRequest)
	w.Provider.Script("bounced", faulty.LoseRequest)
	w.Provider.Script("refused", faulty.Refuse(400))
	w.Provider.Script("pruned", faulty.Refuse(400))
	w.submit(pay("lost", 1) + pay("missing", 1) + pay("bounced", 1) + pay("refused", 1) + pay("pruned", 1) + pay("paid", 1) + `{"id": "other", "tool": "unpay"}`)
	firstKey := w.keyOf("lost")
	w.sam("case resolve --not-happened --retry --new-key --note absent", w.caseOf("lost")).is(0)
	w.sam("intent show lost --wait 1m").is(4, "Attempts 2")
	must.Equal(t, "the key is new", w.keyOf("lost") != firstKey, true)
	file := tempFile(t, "\ufeffPayouts\r\nKey;Ref;Status\r\n"+strings.Join([]string{
		strings.ToUpper(w.keyOf("lost")) + ";po_1;paid", w.keyOf("bounced") + ";po_2;failed", w.keyOf("refused") + ";po_3;paid", w.keyOf("pruned") + ";po_4;paid",
		w.keyOf("paid") + ";po_5;paid", w.keyOf("paid") + ";po_6;paid", w.keyOf("other") + ";po_7;paid", "\x1b[2J;po_8;paid", w.keyOf("lost") + ";po_1;paid",
	}, "\r\n"))
	// This prunes one as the first release did. The other tool's claims put all that matter on a later page of the scan.
	w.Exec(`WITH gone AS (DELETE FROM {schema}.intents WHERE id = 'pruned' RETURNING id, state)
		UPDATE {schema}.dedupe d SET final_state = gone.state FROM gone WHERE d.id = gone.id`)
	w.Exec(`INSERT INTO {schema}.dedupe (id, agent, run, tool, fingerprint, final_state)
		SELECT 'a' || n, 'bot', '', 'unpay', sha256(''), 'succeeded' FROM generate_series(1, 2500) n`)

	const all, paid = "reconcile pay --key key --reference ref ", "reconcile pay --key key --reference ref --where status=paid "
	w.sam(all+"--apply --note export", file).is(1, `"paid", "failed"`, "--where", "nothing was applied")
	w.sam(paid+"--apply", file).is(2, "--note")
	w.sam("reconcile nothing --key key", file).is(1, "no tool")
	w.as("kim", "", strings.Fields(paid+"--apply --note export "+file)...).is(1, "finance")
	w.as("bot", "", strings.Fields(paid+file)...).is(1, "operator")
	w.as("kim", "", strings.Fields(paid+file)...).is(0, "would settle 1 and contradict 2", `left out 1 row, in which the column "status" has "failed"`, "has been pruned", `"\x1b[2J"`)
	w.sam("intent show lost").is(0, "lost unknown")

	doubt := w.caseOf("lost")
	must.Equal(t, "the first run", actionsOf(w.sam(paid+"--json --apply --note export", file)),
		"lost:settle[3 11] refused:contradict[5] pruned:skip[6] paid:contradict[7 8] :not_known[9] :not_known[10]")
	w.sam("intent show lost").is(0, "lost succeeded", "Reference po_1")
	w.sam("case show", doubt).is(0, "happened by sam", "export")
	w.sam("intent show missing").is(0, "missing unknown")
	w.sam("intent show bounced").is(0, "bounced unknown")
	w.sam("case acknowledge --note counted", w.caseOf("refused"), w.caseOf("paid")).is(0)
	must.Equal(t, "the second run", actionsOf(w.sam(paid+"--json --apply --note export", file)),
		"lost:agree[3 11] refused:skip[5] pruned:skip[6] paid:skip[7 8] :not_known[9] :not_known[10]")
	w.sam("case list --kind contradiction").is(0, "No case matches")

	lines := `{"ref":"po_1","meta":{"intent":"missing"}}` + "\n" + `{"ref":"po_9","meta":{"intent":"other"}}`
	must.Equal(t, "by id", actionsOf(w.as("kim", lines, "reconcile", "pay", "-", "--json", "--id", "meta.intent")), "missing:settle[1] :not_known[2]")
	must.Equal(t, "by reference", actionsOf(w.as("kim", lines, "reconcile", "pay", "-", "--json", "--reference", "ref")), "lost:agree[1] :not_known[2]")
	w.effects(map[string]int{"lost": 1, "missing": 0, "paid": 1})
}
