package console

import (
	"fmt"
	"net/http"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/view"
	"github.com/semelhq/semel/internal/engine/service"
)

type casePage struct {
	*intent.Case
	Question  string
	MayDecide bool
	Options   []option
	// Story is the intent that the case is about, and Plan the plan. Either may be nil.
	Story *story
	Plan  *intent.PlanView
	// Earlier is the intent that Story's undoes or repeats, if there is one.
	Earlier *intent.View
}

// Tally says how many of several people have approved, or is empty.
func (p casePage) Tally() string { return view.Tally(p.Case) }

func (c *Console) showCase(v *visit) error {
	found, err := c.service.Case(v.Context(), v.Actor, v.id())
	if err != nil {
		return err
	}
	page := casePage{Case: found, Question: question(found), MayDecide: v.Actor.MayDecide(found)}
	switch found.Kind {
	case intent.CaseDeadLetters, intent.CaseToolStopped, intent.CaseLedgerStopped:
	case intent.CaseStalledPlan:
		page.Plan, err = c.service.Plan(v.Context(), v.Actor, found.Subject, service.Wait{})
	default:
		page.Story, err = c.storyOf(v, found.Subject)
		if err != nil {
			break
		}
		page.Plan = page.Story.Plan
		if page.Story.Original != nil && page.Story.Original.Intent.Tool != "" {
			page.Earlier = &page.Story.Original.Intent
		} else if repeated := page.Story.Intent.RepeatOf; repeated != "" {
			page.Earlier, err = c.service.Intent(v.Context(), v.Actor, repeated, service.Wait{})
		}
	}
	if err != nil && !missing(err) {
		return err
	}
	page.Options = optionsFor(page)
	return c.pages.show(v, "case", heading{page.Question, "", true}, page)
}

func (c *Console) decide(v *visit) error {
	decision := intent.Decision{Decision: intent.Choice(v.field("decision")), Note: v.field("note"), Reference: v.field("reference"), NewKey: v.field("new_key") != ""}
	if decision.Decision == tryAgain {
		decision.Decision, decision.Retry = intent.NotHappened, true
	}
	if result := v.field("result"); result != "" {
		decision.Result = []byte(result)
	}
	decided, err := c.service.Decide(v.Context(), v.Actor, v.id(), decision)
	if err == nil && decided.Closed == nil { // This approval counted, whoever has closed the case since.
		return c.afterwards(v, nil, c.links.Of("cases", v.id()), c.showCase)
	}
	// The service answers another's equal decision as it does this one, and a closed case matters more than a slip in the form.
	if now, _ := c.service.Case(v.Context(), v.Actor, v.id()); now != nil && now.Closed != nil && v.Actor.MayDecide(now) {
		was := now.Closed
		if own := was.By == v.Actor.Name && was.Note == decision.Note && was.Decision == decision.Decision && was.Retry == decision.Retry; !own || refused(err) {
			err = &trouble{http.StatusConflict, "This case was already closed", fmt.Sprintf("%s at %s. Your decision changed nothing.", decidedAs(was), was.At.UTC().Format(clock))}
		}
	}
	return c.afterwards(v, err, c.links.Of("cases", v.id()), c.showCase)
}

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
