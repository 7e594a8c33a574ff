package view

import (
	"encoding/json"
	"testing"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/internal/dev/must"
)

func TestHistoryShowsTheNotesOfEveryVersion(t *testing.T) {
	t.Parallel()
	entry := record.Entry{Version: 2, State: "succeeded"}
	must.NoError(t, json.Unmarshal([]byte(`[
		{"by": "ann", "text": "canceled: too late"},
		{"by": "ann", "text": "asked to be undone: wrong account"},
		{"kind": "undo_asked", "by": "bob", "remark": "twice"},
		{"kind": "from_a_later_version", "text": "asked to be undone in a new way"}]`), &entry.Notes))
	it := &record.Intent{ID: "a", Agent: "bot", State: intent.Succeeded}
	must.DeepEqual(t, Explain("semel", it, Intent(it, nil), []record.Entry{entry}).History, []intent.Happening{
		{Kind: "recorded", What: "recorded", By: "bot"},
		{What: "canceled: too late", By: "ann"},
		{Kind: "undo_asked", What: "asked to be undone: wrong account", By: "ann", Note: "wrong account"},
		{Kind: "undo_asked", What: "asked to be undone: twice", By: "bob", Note: "twice"},
		{Kind: "from_a_later_version", What: "asked to be undone in a new way"},
		{Kind: "became", What: "became succeeded", State: intent.Succeeded},
	})
}
