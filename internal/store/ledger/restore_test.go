package ledger

import "testing"

func TestACopyOfALaterEpochCutsOnlyTheJournalThatItOverrules(t *testing.T) {
	for name, c := range map[string]struct {
		version       int
		journal       []entryCopy
		cutFrom, kept int
	}{
		"the same version, without its row": {version: 3, cutFrom: 4, kept: 3},
		"the same version, with its row":    {version: 3, journal: []entryCopy{{ID: "a", Version: 3}}, cutFrom: 3, kept: 2},
		"an earlier version, with its row":  {version: 2, journal: []entryCopy{{ID: "a", Version: 2}}, cutFrom: 2, kept: 1},
		"a later version":                   {version: 4, kept: 3},
	} {
		r := &restorer{}
		r.cuts, r.journal = map[string]int{}, []entryCopy{{ID: "a", Version: 1}, {ID: "a", Version: 2}, {ID: "a", Version: 3}}
		r.cutJournalFor(epochCopy{&commitCopy{Journal: c.journal}, 2}, "a", c.version, 3)
		if r.cuts["a"] != c.cutFrom || len(r.journal) != c.kept {
			t.Errorf("%s: the journal is cut from version %d, and %d rows are kept", name, r.cuts["a"], len(r.journal))
		}
	}
}
