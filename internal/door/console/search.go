package console

import (
	"strings"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/engine/service"
	"github.com/semelhq/semel/internal/store/query"
)

type searchPage struct {
	ID, Run, Reference, Tool string
	State                    intent.State

	Tools   []service.Declared
	States  []intent.State
	Intents []*intent.View
	Pager   pager
}

func (c *Console) search(v *visit) (err error) {
	page := searchPage{ID: v.param("id"), Run: v.param("run"), Reference: v.param("reference"), Tool: v.param("tool"),
		State: intent.State(v.param("state")), States: intent.States()}
	page.Tools, err = c.service.DeclaredTools(v.Context(), v.Actor)
	if err != nil {
		return err
	}
	address, err := c.look(v, &page)
	// A name may begin or end with a space, but more often that came with the pasting.
	id, run, reference := strings.TrimSpace(page.ID), strings.TrimSpace(page.Run), strings.TrimSpace(page.Reference)
	if address == "" && len(page.Intents) == 0 && id+run+reference != page.ID+page.Run+page.Reference {
		page.ID, page.Run, page.Reference = id, run, reference
		address, err = c.look(v, &page)
	}
	if address != "" {
		return v.redirect(address)
	}
	if err != nil {
		v.trouble = c.troubleOf(v, err)
	}
	return c.pages.show(v, "search", heading{"Search", "/intents", page.ID == "" && err == nil}, page)
}

// look gives the address of what the page's id names, or else fills in its list.
func (c *Console) look(v *visit, page *searchPage) (address string, err error) {
	if page.ID != "" {
		return c.locate(v, page.ID)
	}
	filter := query.IntentFilter{Tool: page.Tool, Run: page.Run, Reference: page.Reference, Paging: v.paging()}
	if page.State != "" {
		filter.States = []intent.State{page.State}
	}
	found, err := c.service.Intents(v.Context(), v.Actor, filter)
	page.Intents, page.Pager = found.Items, c.links.pager(v, found.Next)
	return "", err
}

// locate gives the address of whatever has this id, or none.
func (c *Console) locate(v *visit, id string) (address string, err error) {
	ctx := v.Context()
	for _, place := range []struct {
		kind string
		read func() (any, error)
	}{
		{"intents", func() (any, error) { return c.service.Intent(ctx, v.Actor, id, service.Wait{}) }},
		{"plans", func() (any, error) { return c.service.Plan(ctx, v.Actor, id, service.Wait{}) }},
		{"cases", func() (any, error) { return c.service.Case(ctx, v.Actor, id) }},
		{"dead", func() (any, error) { return c.service.DeadLetter(ctx, v.Actor, id) }},
	} {
		if _, err := place.read(); err == nil {
			return c.links.Of(place.kind, id), nil
		} else if !missing(err) {
			return "", err
		}
	}
	return "", nil
}
