package query

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/semelhq/semel/dedupe"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/record"
)

const (
	// namesAtOnce bounds the claims in one page of a scan.
	namesAtOnce = 2000
	// prunedKeys is how many keys a pruned intent is taken to have had, since pruning forgets
	// the number. Each after the first needs an operator to ask for it.
	prunedKeys = 8
)

// Names is what a provider may know an intent by, whether or not it has been pruned.
type Names struct {
	ID, Reference string
	Fingerprint   dedupe.Fingerprint
	// Keys is how many keys it has had. They are numbered from 0.
	Keys int

	isOfTool bool
}

// No index has the claims by tool. A page therefore takes in those of every tool, which keeps it short for a rare tool too.
const selectNames = `SELECT d.id, d.tool = $1, d.fingerprint, coalesce(d.final_state, ''), d.summary, coalesce(i.reference, ''), i.facts
	FROM {schema}.dedupe d LEFT JOIN LATERAL (SELECT reference, facts FROM {schema}.intents WHERE id = d.id AND d.tool = $1 LIMIT 1) i ON true `

// ScanNames visits each intent of a tool, and holds one page at a time.
func (r *Reader) ScanNames(ctx context.Context, tool string, visit func(Names)) error {
	for after := ""; ; {
		page, err := collect(ctx, r, scanNames, selectNames+`WHERE d.id > $2 ORDER BY d.id LIMIT $3`, tool, after, namesAtOnce)
		if err != nil {
			return err
		}
		visitNames(page, visit)
		if len(page) < namesAtOnce {
			return nil
		}
		after = page[len(page)-1].ID
	}
}

// FindNames visits those of the ids that are intents of a tool.
func (r *Reader) FindNames(ctx context.Context, tool string, ids []string, visit func(Names)) error {
	for some := range slices.Chunk(ids, namesAtOnce) {
		page, err := collect(ctx, r, scanNames, selectNames+`WHERE d.id = ANY($2::text[])`, tool, some)
		if err != nil {
			return err
		}
		visitNames(page, visit)
	}
	return nil
}

func visitNames(page []Names, visit func(Names)) {
	for _, names := range page {
		if names.isOfTool {
			visit(names)
		}
	}
}

func scanNames(row pgx.CollectableRow) (names Names, err error) {
	var claim record.Claim
	var fingerprint, summary, facts []byte
	err = row.Scan(&names.ID, &names.isOfTool, &fingerprint, &claim.FinalState, &summary, &names.Reference, &facts)
	if err != nil || !names.isOfTool {
		return names, err
	}
	copy(names.Fingerprint[:], fingerprint)
	if facts != nil {
		it, err := unpack(names.ID, facts)
		names.Keys = it.Key + 1
		return names, err
	}
	names.Keys = prunedKeys
	if claim.FinalState != string(intent.Duplicate) { // A duplicate's summary has its twin's reference.
		claim.Summary = summary
		names.Reference = claim.ReadSummary().Reference
	}
	return names, nil
}
