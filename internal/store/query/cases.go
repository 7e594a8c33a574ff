package query

import (
	"cmp"
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/access"
	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/internal/core/rules"
)

// A CaseFilter selects cases. All that is set must hold.
type CaseFilter struct {
	Kind intent.CaseKind
	// Role also matches the role to which an overdue case has been escalated.
	Role          string
	Tool, Subject string
	Overdue       *bool
	// Closed lists the closed cases in place of the open ones.
	Closed bool
	// Within are the only tools that may be listed. Nil is all of them.
	Within []string
	Paging
}

// Case returns a case, open or closed, or nil if there is none.
func (r *Reader) Case(ctx context.Context, id string) (*intent.Case, error) {
	if !possible(id) {
		return nil, nil
	}
	snap, err := r.read(ctx, record.CaseKey.Of(id))
	if err != nil || snap.Cases.Get(id) == nil {
		return nil, err
	}
	return r.withOutlook(ctx, snap.Cases.Get(id))
}

// withOutlook gives the case as it is stored if the rules cannot tell more, since a person must still be able to decide it.
func (r *Reader) withOutlook(ctx context.Context, c *record.Case) (*intent.Case, error) {
	told := &c.Case
	if !rules.HasOutlook(c) {
		return told, nil
	}
	err := r.inTurn(ctx, readWithin, func(ctx context.Context) error {
		outlook := rules.Ask(rules.Outlook{Case: c})
		answered, err := r.ledger.Try(ctx, r.catalog.Load(), outlook)
		if answered {
			told = outlook.Answer
		}
		return err
	})
	return told, err
}

// Cases lists cases, oldest first.
func (r *Reader) Cases(ctx context.Context, f CaseFilter) (page intent.Page[*intent.Case], err error) {
	limit, after, err := f.parse()
	if err = cmp.Or(err, checkNames("role", f.Role, "tool", f.Tool, "subject", f.Subject), checkKind(f.Kind)); err != nil {
		return page, err
	}
	var p params
	where := "open = " + p.add(!f.Closed) + p.equal("kind", string(f.Kind)) + p.equal("tool", f.Tool) + p.within(f.Within) +
		p.equal("subject", f.Subject) + p.past("opened_at", ">", after)
	if f.Role != "" {
		role := p.add(f.Role)
		where += " AND (role = " + role + " OR overdue AND escalate_to = " + role + ")"
	}
	if f.Overdue != nil {
		where += " AND overdue = " + p.add(*f.Overdue)
	}
	return r.casePage(ctx, limit, `SELECT opened_at, id, facts FROM {schema}.cases WHERE `+where+` ORDER BY opened_at, id LIMIT `+p.add(limit+1), &p)
}

// Inbox lists the open cases that one of these roles may decide, the earliest deadline first. Tools is as [CaseFilter.Within].
func (r *Reader) Inbox(ctx context.Context, roles, tools []string, paging Paging) (page intent.Page[*intent.Case], err error) {
	limit, after, err := paging.parse()
	if err != nil {
		return page, err
	}
	var p params
	open := `SELECT due_at, id, facts FROM {schema}.cases WHERE open` + p.within(tools) + p.past("due_at", ">", after)
	first := ` ORDER BY due_at, id LIMIT ` + p.add(limit+1)
	if slices.Contains(roles, access.AnyRole) {
		return r.casePage(ctx, limit, `(`+open+` AND overdue`+first+`) UNION ALL (`+open+` AND NOT overdue`+first+`)`+first, &p)
	}
	return r.casePage(ctx, limit, `SELECT DISTINCT c.* FROM unnest(`+p.add(roles)+`::text[]) held (name), LATERAL (
		(`+open+` AND role = held.name`+first+`) UNION ALL (`+open+` AND overdue AND escalate_to = held.name`+first+`)) c`+first, &p)
}

// PastCases lists the closed cases, the last to be closed first. Tools is as [CaseFilter.Within].
func (r *Reader) PastCases(ctx context.Context, tools []string, paging Paging) (page intent.Page[*intent.Case], err error) {
	limit, after, err := paging.parse()
	if err != nil {
		return page, err
	}
	var p params
	const closed = `coalesce(closed_at, opened_at)`
	return r.casePage(ctx, limit, `SELECT `+closed+`, id, facts FROM {schema}.cases WHERE NOT open`+p.within(tools)+p.past(closed, "<", after)+
		` ORDER BY `+closed+` DESC, id DESC LIMIT `+p.add(limit+1), &p)
}

// casePage runs a statement that gives each case's position and facts, with one row to spare.
func (r *Reader) casePage(ctx context.Context, limit int, sql string, p *params) (page intent.Page[*intent.Case], err error) {
	type stored struct {
		Position
		Facts []byte
	}
	rows, err := collect(ctx, r, pgx.RowToStructByPos[stored], sql, *p...)
	if err != nil {
		return page, err
	}
	rows, page.Next = cut(rows, limit, func(row stored) (Position, int) { return row.Position, len(row.Facts) })
	page.Items = make([]*intent.Case, len(rows))
	for i, row := range rows {
		if err := decode(row.ID, row.Facts, &page.Items[i]); err != nil {
			return page, err
		}
	}
	return page, nil
}

func checkKind(kind intent.CaseKind) error {
	if kind == "" {
		return nil
	}
	return oneOf("kind of case", kind, intent.CaseApproval, intent.CaseUnknownOutcome, intent.CaseCorrection, intent.CaseStalledPlan,
		intent.CaseLoop, intent.CaseContradiction, intent.CaseDeadLetters, intent.CaseToolStopped, intent.CaseLedgerStopped)
}
