package console

import (
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/wire"
	"github.com/semelhq/semel/internal/store/query"
)

type inboxPage struct {
	// Show is "all" or "closed", or empty for the visitor's own.
	Show  string
	Cases []*intent.Case
	Pager pager
	// OthersWait says that the visitor has no case, but other roles have.
	OthersWait bool
	Ledger     wire.Restore
}

func (c *Console) inbox(v *visit) (err error) {
	ctx, page := v.Context(), inboxPage{}
	if show := v.param("show"); show == "closed" || show == "all" {
		page.Show = show
	}
	page.Cases, page.Pager, err = paged(c.links, v, func(paging query.Paging) (intent.Page[*intent.Case], error) {
		if page.Show == "closed" {
			return c.service.PastCases(ctx, v.Actor, paging)
		}
		return c.service.Inbox(ctx, v.Actor, page.Show == "all", paging)
	})
	if err != nil {
		return err
	}
	if page.Show == "" && len(page.Cases) == 0 {
		others, err := c.service.Inbox(ctx, v.Actor, true, query.Paging{Limit: 1})
		if err != nil {
			return err
		}
		page.OthersWait = len(others.Items) > 0
	}
	page.Ledger, err = c.service.Standing(ctx)
	if err != nil {
		return err
	}
	return c.pages.show(v, "inbox", heading{"Inbox", "", true}, page)
}
