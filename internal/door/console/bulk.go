package console

import (
	"cmp"
	"encoding/base64"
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

// bulk makes a dry run of some dead letters. Only the form on its report acts,
// and on exactly the ids that it showed: whatever has died since is left alone.
func (c *Console) bulk(v *visit) error {
	action, confirmed := intent.Action(v.field("action")), v.field("confirm") != ""
	ids, next, err := c.selection(v, confirmed)
	if err != nil {
		return c.afterwards(v, err, "", c.deadLetters)
	}
	request := intent.Bulk{Selection: intent.Selection{IDs: ids}}
	var result intent.BulkResult
	if confirmed {
		result, err = c.confirm(v, action, request)
		if err != nil {
			v.trouble, confirmed = c.troubleOf(v, err), false
		}
	}
	if !confirmed {
		request.DryRun = true
		result, err = c.service.Bulk(v.Context(), v.Actor, action, request)
		if err != nil && v.trouble != nil {
			return v.trouble
		} else if err != nil {
			return c.afterwards(v, err, "", c.deadLetters)
		}
	}
	r := newReport(action, result)
	r.DryRun, r.Tool, r.Code, r.Limit, r.Next = !confirmed, v.param("tool"), v.param("code"), v.field("limit"), next
	return c.pages.show(v, "bulk", heading{Title: r.Title(), Section: "/dead"}, r)
}

// selection is the ids that the form names, or else one page of what its filter finds. Skips
// count against the page, so that no number of them can slow it; next leads past them.
func (c *Console) selection(v *visit, confirmed bool) (ids []string, next string, err error) {
	if confirmed || v.field("ids") != "" {
		ids = unpackIDs(v.field("ids"))
		if len(ids) == 0 || len(ids) > maxBulk {
			err = access.Refuse(access.Invalid, "the form does not name the dead letters of a dry run; make a dry run first")
		}
		return ids, v.field("next"), err
	}
	limit, err := strconv.Atoi(cmp.Or(v.field("limit"), strconv.Itoa(usualBulk)))
	if err != nil || limit < 1 || limit > maxBulk {
		return nil, "", access.Refuse(access.Invalid, "a dry run here takes from 1 to %d at a time; the command line takes more", maxBulk)
	}
	page, err := c.service.DeadLetters(v.Context(), v.Actor, deadFilter(v), query.Paging{Limit: limit, Cursor: v.field("cursor")})
	ids = make([]string, len(page.Items)) // never nil, which would select by no id
	for i, letter := range page.Items {
		ids[i] = letter.ID
	}
	return ids, page.Next, err
}

func (c *Console) confirm(v *visit, action intent.Action, request intent.Bulk) (result intent.BulkResult, err error) {
	request.Note, request.NewKey = v.field("note"), v.field("new_key") != ""
	if rate := v.field("rate"); rate != "" {
		request.Rate, err = intent.ParseRate(rate)
		if err != nil {
			return result, access.Refuse(access.Invalid, "%v", err)
		}
		if request.Rate == 0 { // the service takes it for no limit, and a person may take it for a full stop
			return result, access.Refuse(access.Invalid, "the rate must be above 0; leave it empty for no limit")
		}
	}
	return c.service.Bulk(v.Context(), v.Actor, action, request)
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
