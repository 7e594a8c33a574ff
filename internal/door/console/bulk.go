package console

import (
	"cmp"
	"encoding/base64"
	"slices"
	"strconv"
	"strings"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/access"
	"github.com/semelhq/semel/internal/store/query"
)

const (
	// usualBulk keeps a dry run as quick as any other page.
	usualBulk = 500
	maxBulk   = query.MaxLimit
)

// dryRun changes nothing, so it has an address, and Back and reload make it afresh.
func (c *Console) dryRun(v *visit) error {
	r, err := c.try(v)
	if refused(err) && !v.posted() {
		return c.afterwards(v, err, "", c.listDead)
	}
	if err != nil {
		return err
	}
	return c.showReport(v, r)
}

func (c *Console) try(v *visit) (*report, error) {
	action, err := bulkAction(v)
	if err != nil {
		return nil, err
	}
	ids, next, err := c.selection(v)
	if err != nil {
		return nil, err
	}
	result, err := c.service.Bulk(v.Context(), v.Actor, action, intent.Bulk{Selection: intent.Selection{IDs: ids}, DryRun: true})
	if err != nil {
		return nil, err
	}
	r := newReport(v, action, result, next)
	r.DryRun, r.Address = true, c.links.here(v)
	hasBudget := func(k *deadKind) bool { return len(c.service.Catalog().BudgetsOf(k.Tool)) > 0 }
	r.SharesBudget = action == intent.Replay && r.Acted > 1 && slices.ContainsFunc(r.Kinds, hasBudget)
	return r, nil
}

// bulk takes the form of a dry run, and acts on exactly the ids that it showed: whatever has died since is left alone.
func (c *Console) bulk(v *visit) (err error) {
	v.answer.Report, err = c.confirm(v)
	return c.afterwards(v, err, c.links.Of("results", v.submission()), c.dryRun)
}

func (c *Console) confirm(v *visit) (*report, error) {
	action, err := bulkAction(v)
	if err != nil {
		return nil, err
	}
	ids, next, err := c.selection(v)
	if err != nil {
		return nil, err
	}
	request := intent.Bulk{Selection: intent.Selection{IDs: ids}, Note: v.field("note"), NewKey: v.field("new_key") != ""}
	if rate := v.field("rate"); rate != "" {
		request.Rate, err = intent.ParseRate(rate)
		if err != nil {
			return nil, access.Refuse(access.Invalid, "%v", err)
		}
		if request.Rate == 0 { // the service takes it for no limit, and a person may take it for a full stop
			return nil, access.Refuse(access.Invalid, "the rate must be above 0; leave it empty for no limit")
		}
	}
	result, err := c.service.Bulk(v.Context(), v.Actor, action, request)
	if err != nil {
		return nil, err
	}
	return newReport(v, action, result, next), nil
}

// showResult shows what a bulk action did, to the sign-in that asked for it.
func (c *Console) showResult(v *visit) error {
	var kept *answer
	var err error
	if intent.CheckID(v.id()) == nil {
		kept, err = c.submissions.find(v.Context(), v.cookie, v.id())
	}
	if err != nil {
		return err
	}
	if kept == nil || kept.Report == nil {
		return access.Refuse(access.NotFound, "this result is not kept for your present sign-in; the audit trail has what was done")
	}
	return c.showReport(v, kept.Report)
}

func (c *Console) showReport(v *visit, r *report) error {
	return c.pages.show(v, "bulk", heading{Title: r.Title(), Section: "/dead"}, r)
}

func bulkAction(v *visit) (intent.Action, error) {
	action := intent.Action(v.param("action"))
	if action != intent.Replay && action != intent.Discard && action != intent.Recover {
		return "", errNoAction
	}
	return action, nil
}

func bulkLimit(v *visit) (int, error) {
	limit, err := strconv.Atoi(cmp.Or(v.param("limit"), strconv.Itoa(usualBulk)))
	if err != nil || limit < 1 || limit > maxBulk {
		return 0, access.Refuse(access.Invalid, "a dry run here takes from 1 to %d at a time; the command line takes more", maxBulk)
	}
	return limit, nil
}

// selection is the ids that the form names, or else one page of what its filter finds. Skips
// count against the page, so that no number of them can slow it; next leads past them.
func (c *Console) selection(v *visit) (ids []string, next string, err error) {
	if v.posted() || v.param("ids") != "" {
		ids = unpackIDs(cmp.Or(v.field("ids"), v.param("ids")))
		if len(ids) == 0 || len(ids) > maxBulk {
			err = access.Refuse(access.Invalid, "the form does not name the dead letters of a dry run; make a dry run first")
		}
		return ids, v.field("next"), err
	}
	limit, err := bulkLimit(v)
	if err != nil {
		return nil, "", err
	}
	page, err := c.service.DeadLetters(v.Context(), v.Actor, deadFilter(v), query.Paging{Limit: limit, Cursor: v.param("cursor")})
	ids = make([]string, len(page.Items)) // never nil, which would select by no id
	for i, letter := range page.Items {
		ids[i] = letter.ID
	}
	return ids, page.Next, err
}

// packIDs makes ids one field that no browser will alter. No id holds a line break.
func packIDs(ids ...string) string {
	return base64.RawURLEncoding.EncodeToString([]byte(strings.Join(ids, "\n")))
}

func unpackIDs(packed string) []string {
	joined, err := base64.RawURLEncoding.DecodeString(packed)
	if err != nil || len(joined) == 0 {
		return nil
	}
	return strings.Split(string(joined), "\n")
}
