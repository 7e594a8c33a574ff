package cli

import (
	"encoding/csv"
	"strings"
	"testing"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/dev/must"
)

// rows reads a CSV export, by the names of its columns.
func (r result) rows() (rows []map[string]string) {
	text, marked := strings.CutPrefix(r.stdout, "\ufeff")
	must.Equal(r.t, "the byte-order mark", marked, true)
	lines := must.Get(csv.NewReader(strings.NewReader(text)).ReadAll())(r.t)
	for _, line := range lines[1:] {
		row := map[string]string{}
		for i, name := range lines[0] {
			row[name] = line[i]
		}
		rows = append(rows, row)
	}
	return rows
}

func TestExports(t *testing.T) {
	w := newWorld(t)
	w.as("bot", pay("=1+1", 999), "submit").is(5)
	w.sam("case approve", w.caseOf("=1+1"), "--note", " @SUM(A1)\n").is(0)
	w.sam("intent show =1+1 --wait 1m").is(0)
	w.sam("audit").is(0, "sam", "approve", "=1+1")

	row := w.sam("intent list --format csv").is(0).rows()[0]
	shown := decode[intent.View](w.sam("intent list --format jsonl").is(0))
	must.Equal(t, "the intent", row["id"]+" "+row["approvers"]+" "+shown.ID, "'=1+1 sam =1+1")
	must.Contain(t, row["succeeded_at"], shown.UpdatedAt.Format("2006-01-02T15:04:05"))
	must.Equal(t, "the note", w.sam("audit --format csv --operator sam").is(0).rows()[0]["note"], `' @SUM(A1)\n`)
	must.Equal(t, "rows about nobody", len(w.sam("audit --format csv --about nobody").is(0).rows()), 0)

	w.Exec(`INSERT INTO {schema}.audit SELECT now() - interval '1h', 'old-' || n, 'kim', 'cancel', '', '', '', '', '', '{}' FROM generate_series(1, 2500) n`)
	ids := map[string]bool{}
	for _, row := range w.sam("audit --format csv --operator kim").is(0).rows() {
		ids[row["id"]] = true
	}
	must.Equal(t, "the entries of all pages", len(ids), 2500)
	must.Equal(t, "lines within a limit", strings.Count(w.sam("audit --format jsonl --limit 1200").is(0, "There are more").stdout, "\n"), 1200)

	must.Equal(t, "a refused export", w.as("bot", "", "audit", "--format", "csv").is(1, "operators").stdout, "")
	w.sam("audit --format xls").is(2, "csv or jsonl")
	w.sam("intent list --format csv --ids").is(2, "give one")
}
