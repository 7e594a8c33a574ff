package console

import (
	"slices"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/view"
	"github.com/semelhq/semel/internal/core/wire"
	"github.com/semelhq/semel/internal/engine/service"
	"github.com/semelhq/semel/internal/store/query"
)

type casePage struct {
	*intent.Case
	Question string
	// Voted says that the visitor's approval already counts, and that more people are needed.
	MayDecide, Voted bool
	Options          []option
	// Story is the intent that the case is about, and Plan the plan. Either may be nil.
	Story *story
	Plan  *intent.PlanView
	// Earlier is the intent that Story's undoes or repeats, if there is one.
	Earlier *intent.View
	// Successor is the open case that has taken a closed one's place. If none has, Next is the first in the visitor's inbox.
	Successor *intent.CaseRef
	Next      *intent.Case
	Ledger    wire.Restore
}

// Tally says how many of several people have approved, or is empty.
func (p casePage) Tally() string { return view.Tally(p.Case) }

// StillNeeded is how many more people must approve.
func (p casePage) StillNeeded() int { return max(p.Approvers-len(p.ApprovedBy), 1) }

// Amendable is the arguments that an approver may change.
func (p casePage) Amendable() []amendable { return amendables(p.Story.Intent.Args, p.Amend) }

// RetryIsUnsent reports whether the case closed with a retry, and no attempt has begun since.
func (p casePage) RetryIsUnsent() bool {
	began := func(a intent.Attempt) bool { return !a.StartedAt.Before(p.Closed.At) }
	return p.Closed.Retry && !p.Story.Intent.Pruned && !slices.ContainsFunc(p.Story.Attempts, began)
}

func (c *Console) showCase(v *visit) error {
	found, err := c.service.Case(v.Context(), v.Actor, v.id())
	if err != nil {
		return err
	}
	page := casePage{Case: found, Question: question(found), MayDecide: v.Actor.MayDecide(found), Voted: hasVoted(found, v.Actor.Name)}
	if err := c.addSubject(v, &page); err != nil && !missing(err) {
		return err
	}
	if found.Closed != nil {
		if err := c.addWayOn(v, &page); err != nil {
			return err
		}
	}
	page.Ledger, err = c.service.Standing(v.Context())
	if err != nil {
		return err
	}
	page.Options = optionsFor(page)
	return c.pages.show(v, "case", heading{page.Question, "", true}, page)
}

func hasVoted(c *intent.Case, name string) bool {
	return c.Closed == nil && slices.Contains(c.ApprovedBy, name)
}

// addSubject reads the intent or the plan that a case is about.
func (c *Console) addSubject(v *visit, page *casePage) (err error) {
	switch page.Kind {
	case intent.CaseDeadLetters, intent.CaseToolStopped, intent.CaseLedgerStopped:
	case intent.CaseStalledPlan:
		page.Plan, err = c.service.Plan(v.Context(), v.Actor, page.Subject, service.Wait{})
	default:
		page.Story, err = c.storyOf(v, page.Subject)
		if err != nil {
			return err
		}
		page.Plan = page.Story.Plan
		if page.Story.Original != nil && page.Story.Original.Intent.Tool != "" {
			page.Earlier = &page.Story.Original.Intent
		} else if repeated := page.Story.Intent.RepeatOf; repeated != "" {
			page.Earlier, err = c.service.Intent(v.Context(), v.Actor, repeated, service.Wait{})
		}
	}
	return err
}

// addWayOn finds where a closed case leads: to an open one about the same intent, plan or tool, or else to the visitor's next.
func (c *Console) addWayOn(v *visit, page *casePage) error {
	switch {
	case page.Story != nil && page.Story.Intent.Case != nil:
		page.Successor = page.Story.Intent.Case
	case page.Plan != nil && page.Plan.Case != nil:
		page.Successor = page.Plan.Case
	case page.Story != nil && page.Earlier != nil && page.Earlier.Case != nil:
		page.Successor = page.Earlier.Case
	case page.Story == nil && page.Plan == nil:
		again, err := c.service.Cases(v.Context(), v.Actor, query.CaseFilter{Kind: page.Kind, Subject: page.Subject, Paging: query.Paging{Limit: 1}})
		if err != nil {
			return err
		}
		if len(again.Items) > 0 {
			page.Successor = &again.Items[0].CaseRef
		}
	}
	if page.Successor != nil {
		return nil
	}
	inbox, err := c.service.Inbox(v.Context(), v.Actor, false, query.Paging{Limit: pageSize})
	if at := slices.IndexFunc(inbox.Items, func(open *intent.Case) bool { return !hasVoted(open, v.Actor.Name) }); at >= 0 {
		page.Next = inbox.Items[at]
	}
	return err
}
