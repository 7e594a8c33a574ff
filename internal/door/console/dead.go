package console

import (
	"slices"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/engine/service"
	"github.com/semelhq/semel/internal/store/query"
)

type deadPage struct {
	query.DeadFilter
	Tools   []service.Declared
	Codes   []intent.Code
	Letters []intent.DeadLetter
	Pager   pager
	// Limit and MaxLimit are how many a dry run takes, unless told and at most.
	Limit, MaxLimit int
	// MayRevisit says that the visitor may replay and discard the dead letters of some tool, or the unreadable messages.
	MayRevisit bool
}

func deadFilter(v *visit) query.DeadFilter {
	return query.DeadFilter{Tool: v.param("tool"), Code: intent.Code(v.param("code"))}
}

// deadLetters answers the one form of its page, so that a dry run takes the filter that is in view.
func (c *Console) deadLetters(v *visit) error {
	if v.param("action") != "" {
		return c.dryRun(v)
	}
	return c.listDead(v)
}

func (c *Console) listDead(v *visit) (err error) {
	page := deadPage{DeadFilter: deadFilter(v),
		Codes: []intent.Code{intent.CodeExhausted, intent.CodeFatal, intent.CodeUnreadable}, Limit: usualBulk, MaxLimit: maxBulk}
	page.Tools, err = c.service.DeclaredTools(v.Context(), v.Actor)
	if err != nil {
		return err
	}
	operates := func(t service.Declared) bool { return v.Actor.On(t.Name).Operates(t.Policy.Owner) }
	page.MayRevisit = isAdmin(v.Actor) || slices.ContainsFunc(page.Tools, operates)
	if limit, err := bulkLimit(v); err == nil {
		page.Limit = limit
	}
	page.Letters, page.Pager, err = paged(c.links, v, func(paging query.Paging) (intent.Page[intent.DeadLetter], error) {
		return c.service.DeadLetters(v.Context(), v.Actor, page.DeadFilter, paging)
	})
	if err != nil {
		return err
	}
	return c.pages.show(v, "dead", heading{"Dead letters", "/dead", v.trouble == nil}, page)
}

type letterPage struct {
	*query.Message
	MayRevisit bool
}

// showLetter shows a message that could not be read. A dead intent has a better page.
func (c *Console) showLetter(v *visit) error {
	message, err := c.service.Message(v.Context(), v.Actor, v.id())
	if missing(err) {
		if _, err := c.service.DeadLetter(v.Context(), v.Actor, v.id()); err != nil {
			return err
		}
		return v.redirect(c.links.Of("intents", v.id()))
	}
	if err != nil {
		return err
	}
	return c.pages.show(v, "letter", heading{Title: "Unreadable message", Section: "/dead"}, letterPage{message, message.Closed == nil && isAdmin(v.Actor)})
}

type closedMessagesPage struct {
	Messages []query.Message
	Pager    pager
}

func (c *Console) closedMessages(v *visit) error {
	closed, pager, err := paged(c.links, v, func(paging query.Paging) (intent.Page[query.Message], error) {
		return c.service.ClosedMessages(v.Context(), v.Actor, paging)
	})
	if err != nil {
		return err
	}
	return c.pages.show(v, "closed-messages", heading{"Closed messages", "/dead", true}, closedMessagesPage{closed, pager})
}
