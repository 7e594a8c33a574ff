package console

import "github.com/semelhq/semel/intent"

type inboxPage struct {
	// Show is "all" or "closed", or empty for the visitor's own.
	Show  string
	Cases []*intent.Case
	Pager pager
}

func (c *Console) inbox(v *visit) (err error) {
	var page inboxPage
	var cases intent.Page[*intent.Case]
	page.Show = v.param("show")
	switch page.Show {
	case "closed":
		cases, err = c.service.PastCases(v.Context(), v.Actor, v.paging())
	case "all":
		cases, err = c.service.Inbox(v.Context(), v.Actor, true, v.paging())
	default:
		page.Show = ""
		cases, err = c.service.Inbox(v.Context(), v.Actor, false, v.paging())
	}
	if err != nil {
		return err
	}
	page.Cases, page.Pager = cases.Items, c.links.pager(v, cases.Next)
	return c.pages.show(v, "inbox", heading{"Inbox", "", true}, page)
}
