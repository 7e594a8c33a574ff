package query_test

import (
	"slices"
	"testing"

	"github.com/semelhq/semel/internal/store/query"
)

func allIntents(t *testing.T, r *query.Reader, limit int) (ids []string, pages, omitted int) {
	for paging := (query.Paging{Limit: limit}); pages == 0 || paging.Cursor != ""; pages++ {
		page, err := r.Intents(t.Context(), query.IntentFilter{Paging: paging})
		if err != nil {
			t.Fatal(err)
		}
		for _, view := range page.Items {
			if ids = append(ids, view.ID); view.ResultOmitted && view.Result == nil {
				omitted++
			}
		}
		paging.Cursor = page.Next
	}
	return ids, pages, omitted
}

func TestPagesMissAndRepeatNothingAmongEqualTimes(t *testing.T) {
	t.Parallel()
	ids, pages, _ := allIntents(t, seeded(t, 210), 7)
	slices.Reverse(ids)
	if !slices.IsSorted(ids) || len(ids) != 210 || len(slices.Compact(ids)) != 210 || pages != 30 {
		t.Errorf("got %d pages, with %v", pages, ids)
	}
}

func TestAPageIsBoundedInBytes(t *testing.T) {
	t.Parallel()
	r := seeded(t, 20, `UPDATE payloads SET args = ('{"a":"' || repeat('x', 500000) || '"}')::bytea`,
		`UPDATE intents SET result = ('"' || repeat('x', 500000) || '"')::bytea`)
	if ids, pages, omitted := allIntents(t, r, 1000); len(ids) != 20 || pages != 3 || omitted != 20 {
		t.Errorf("got %d intents in %d pages, and %d results left out; want 20, 3 and 20", len(ids), pages, omitted)
	}
}
