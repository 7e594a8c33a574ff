package query

import (
	"context"
	"time"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/internal/store/ledger"
)

// An AuditFilter selects entries of the audit trail. All that is set must hold.
type AuditFilter struct {
	Operator, Agent, Tool string
	// About is a value that an entry's subject is about, in any spelling.
	About string
	// Within, unless it is nil, has the only tools whose entries may be read.
	Within []string
	// Since is the earliest time, and Until the first that is too late.
	Since, Until time.Time
	Paging
}

// Audit lists entries of the audit trail, newest first.
func (r *Reader) Audit(ctx context.Context, f AuditFilter) (page intent.Page[intent.Act], err error) {
	limit, after, err := f.parse()
	if err != nil {
		return page, err
	}
	if err := checkNames("operator", f.Operator, "agent", f.Agent, "tool", f.Tool); err != nil {
		return page, err
	}
	var p params
	from := `{schema}.audit`
	if f.About != "" {
		from = `(SELECT at, id FROM {schema}.audit_about WHERE mark = ` + p.aboutMark(f.About) + `) marked,
			LATERAL (SELECT operator, action, subject, agent, tool, note, detail FROM {schema}.audit WHERE id = marked.id LIMIT 1) a`
	}
	sql := `SELECT id, at, operator, action, subject, agent, tool, note, detail, '{}'::uuid[] AS about FROM ` + from + ` WHERE true` +
		p.equal("operator", f.Operator) + p.equal("agent", f.Agent) + p.equal("tool", f.Tool) + p.between("at", f.Since, f.Until) + p.past("at", "<", after)
	newest := ` ORDER BY at DESC, id DESC LIMIT ` + p.add(limit+1)
	if f.Within != nil { // Each tool's index gives its newest, and those are merged.
		sql = `SELECT one.* FROM (SELECT DISTINCT unnest(` + p.add(f.Within) + `::text[]) AS name) seen, LATERAL (` + sql + ` AND tool = seen.name` + newest + `) one`
	}
	acts, err := collect(ctx, r, ledger.ScanAct, sql+newest, p...)
	if err != nil {
		return page, err
	}
	acts, page.Next = cut(acts, limit, func(a *record.Act) (Position, int) { return Position{a.At, a.ID}, len(a.Note) + len(a.Detail) })
	page.Items = make([]intent.Act, len(acts))
	for i, a := range acts {
		page.Items[i] = a.Act
	}
	return page, nil
}

// aboutMark adds the mark of a value. The value itself never reaches the database, or its log.
func (p *params) aboutMark(value string) string {
	return p.add([16]byte(record.AboutMark(value))) + "::uuid"
}
