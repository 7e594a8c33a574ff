package console

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/access"
	"github.com/semelhq/semel/internal/engine/service"
	"github.com/semelhq/semel/internal/store/query"
)

type searchPage struct {
	Text, Tool string
	State      intent.State
	// Until is set when the search goes on from where its bound had cut it.
	Until time.Time

	Tools  []service.Declared
	States []intent.State
	service.Found
	// Exact is the address of whatever has the text as its whole id, or is empty.
	Exact string
	// Earlier is the address of the search among the intents that its bound left out, or is empty.
	Earlier string
	Pager   pager
}

// search takes a text as `q`. A link that names a whole id gives it as `id`, and leads straight to its page.
func (c *Console) search(v *visit) (err error) {
	page := searchPage{Text: cmp.Or(v.param("q"), v.param("id")), Tool: v.param("tool"), State: intent.State(v.param("state")), States: intent.States()}
	page.Tools, err = c.service.DeclaredTools(v.Context(), v.Actor)
	if err != nil {
		return err
	}
	err = c.look(v, &page)
	// A name may begin or end with a space, but more often that came with the pasting.
	if trimmed := strings.TrimSpace(page.Text); trimmed != page.Text && page.Exact == "" && len(page.Items) == 0 {
		page.Text = trimmed
		err = c.look(v, &page)
	}
	if err != nil {
		v.trouble = c.troubleOf(v, err)
	} else if page.Exact != "" && page.foundNothingElse() {
		return v.redirect(page.Exact)
	}
	return c.pages.show(v, "search", heading{"Search", "/intents", page.Text == "" && err == nil}, page)
}

// look fills in what the page's text and filters find.
func (c *Console) look(v *visit, page *searchPage) (err error) {
	if until := v.param("until"); until != "" {
		page.Until, err = time.Parse(time.RFC3339Nano, until)
		if err != nil {
			return access.Refuse(access.Invalid, "the address has a time that cannot be read; search again")
		}
	}
	filter := query.IntentFilter{Tool: page.Tool, Until: page.Until}
	if page.State != "" {
		filter.States = []intent.State{page.State}
	}
	if page.Text == "" {
		page.Items, page.Pager, err = paged(c.links, v, func(paging query.Paging) (intent.Page[*intent.View], error) {
			filter.Paging = paging
			return c.service.Intents(v.Context(), v.Actor, filter)
		})
		return err
	}
	if page.Until.IsZero() {
		page.Exact, err = c.locate(v, page.Text)
		if err != nil || page.Exact != "" && v.param("id") != "" {
			return err
		}
	}
	_, page.Pager, err = paged(c.links, v, func(paging query.Paging) (_ intent.Page[*intent.View], err error) {
		filter.Paging = paging
		page.Found, err = c.service.Search(v.Context(), v.Actor, page.Text, filter)
		return page.Page, err
	})
	if !page.PartsSince.IsZero() {
		page.Earlier = c.links.Page("/intents", "q", page.Text, "tool", page.Tool, "state", string(page.State), "until", page.PartsSince.Format(time.RFC3339Nano))
	}
	return err
}

// foundNothingElse reports whether the list has only what the text is the id of, with its steps and undos.
func (p searchPage) foundNothingElse() bool {
	other := func(found *intent.View) bool { return !strings.HasPrefix(found.ID+"~", p.Text+"~") }
	return p.Pager == pager{} && !slices.ContainsFunc(p.Items, other)
}

// Brief is the start of an intent's arguments, for a row whose tool does not say what it is about.
func (searchPage) Brief(args json.RawMessage) string { return cut(160, string(compact(args))) }

// Bound is how many intents of one state are looked through for a part of an id.
func (searchPage) Bound() int { return query.MaxSearched }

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
		{"dead", func() (any, error) { return c.service.Message(ctx, v.Actor, id) }},
	} {
		if _, err := place.read(); err == nil {
			return c.links.Of(place.kind, id), nil
		} else if !missing(err) {
			return "", err
		}
	}
	return "", nil
}
