package service

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/semelhq/semel/dedupe"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/wire"
	"github.com/semelhq/semel/internal/store/query"
)

// A rowIndex has the id of the intent for each name that an export's rows use, or "" if
// there is none. It grows with the export, and not with what is stored.
type rowIndex struct {
	byKey, byID, byReference map[string]string
	// shared has the references that several intents have.
	shared map[string]bool
}

func (s *Service) indexRows(ctx context.Context, tool string, rows []wire.ExportRow) (*rowIndex, error) {
	x := &rowIndex{byKey: map[string]string{}, byID: map[string]string{}, byReference: map[string]string{}, shared: map[string]bool{}}
	for _, row := range rows {
		if row.Key != "" {
			x.byKey[strings.ToLower(row.Key)] = ""
		}
		if row.ID != "" && !strings.ContainsRune(row.ID, 0) { // PostgreSQL refuses text with a NUL, and no id has one.
			x.byID[row.ID] = ""
		}
		if row.Key == "" && row.ID == "" && row.Reference != "" {
			x.byReference[row.Reference] = ""
		}
	}
	namespace := s.Catalog().Namespace()
	add := func(names query.Names) { x.add(namespace, names) }
	if len(x.byKey)+len(x.byReference) == 0 {
		return x, s.read.FindNames(ctx, tool, slices.Collect(maps.Keys(x.byID)), add)
	}
	return x, s.read.ScanNames(ctx, tool, add)
}

func (x *rowIndex) add(namespace string, names query.Names) {
	if _, wanted := x.byID[names.ID]; wanted {
		x.byID[names.ID] = names.ID
	}
	if earlier, wanted := x.byReference[names.Reference]; wanted {
		x.byReference[names.Reference] = names.ID
		x.shared[names.Reference] = earlier != ""
	}
	if len(x.byKey) == 0 {
		return
	}
	for n := range names.Keys {
		key := dedupe.Key(namespace, names.ID, names.Fingerprint, n)
		if _, wanted := x.byKey[key]; wanted {
			x.byKey[key] = names.ID
		}
	}
}

// match gives an item with only the id of the row's intent, or one with no id that says why there is none.
func (x *rowIndex) match(row wire.ExportRow) intent.BulkItem {
	ofKey, ofID := x.byKey[strings.ToLower(row.Key)], x.byID[row.ID]
	notKnown := func(why string) intent.BulkItem { return intent.BulkItem{Action: wire.NotKnown, Why: why} }
	switch {
	case ofKey != "" && ofID != "" && ofKey != ofID:
		return skip("", "the row has the key of one intent and the id of another; check the columns")
	case ofKey != "" || ofID != "":
		return intent.BulkItem{ID: cmp.Or(ofKey, ofID)}
	case row.Key != "":
		return notKnown("no intent of this tool has this key")
	case row.ID != "":
		return notKnown("no intent of this tool has this id")
	case row.Reference == "":
		return notKnown("the row has no key, id or reference")
	case x.shared[row.Reference]:
		return skip("", "several intents have this reference; match by key or id")
	case x.byReference[row.Reference] == "":
		return notKnown("no intent of this tool has this reference")
	}
	return intent.BulkItem{ID: x.byReference[row.Reference]}
}
