package console

import (
	"cmp"
	"encoding/base64"
	"slices"
	"strconv"
	"strings"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/rules"
)

const (
	// usualBulk keeps a dry run as quick as any other page.
	usualBulk = 500
	// maxBulk keeps the longest ids within maxForm.
	maxBulk = 2000
	// A report names all that are acted on, and this many of each group that is skipped.
	maxNamed = 100
	// maxGroups is how many reasons it gives before it lumps the rest together.
	maxGroups = 50
)

// A report is what a bulk action did, or would do.
type report struct {
	Action intent.Action
	DryRun bool
	// Acted and Skipped count the items. IDs has those acted on, packed.
	Acted, Skipped int
	IDs            string
	Groups         []*group
	More           bool
	Message        string
	Tool, Code     string
}

// A group is the items that met the same fate for the same reason.
type group struct {
	Action intent.Action
	Why    string
	Count  int
	IDs    []string
}

// bulk makes a dry run of a selection. Only the form on its report acts, and
// on exactly the ids that it showed: whatever has died since is left alone.
func (c *Console) bulk(v *visit) error {
	action, confirmed := intent.Action(v.field("action")), v.field("confirm") != ""
	request, err := readSelection(v, confirmed)
	if err != nil {
		return c.afterwards(v, err, "", c.deadLetters)
	}
	var result intent.BulkResult
	if confirmed {
		if result, err = c.confirm(v, action, request); err != nil {
			v.trouble, confirmed = c.troubleOf(v, err), false
		}
	}
	if !confirmed {
		request.DryRun = true
		if result, err = c.service.Bulk(v.Context(), v.Actor, action, request); err != nil && v.trouble != nil {
			return v.trouble
		} else if err != nil {
			return c.afterwards(v, err, "", c.deadLetters)
		}
	}
	r := newReport(action, result)
	r.DryRun, r.Tool, r.Code = !confirmed, v.param("tool"), v.param("code")
	return c.pages.show(v, "bulk", heading{Title: r.Title(), Section: "/dead"}, r)
}

func readSelection(v *visit, confirmed bool) (request intent.Bulk, err error) {
	if confirmed || v.field("ids") != "" {
		if request.IDs = unpackIDs(v.field("ids")); len(request.IDs) == 0 {
			err = rules.Refuse(rules.Invalid, "the form names no dead letter; make a dry run first")
		}
		return request, err
	}
	request.Selection = intent.Selection{Tool: v.param("tool"), Code: v.param("code"), All: true}
	if request.Limit, err = strconv.Atoi(cmp.Or(v.field("limit"), strconv.Itoa(usualBulk))); err != nil || request.Limit < 1 || request.Limit > maxBulk {
		err = rules.Refuse(rules.Invalid, "a dry run here takes from 1 to %d at a time; the command line takes more", maxBulk)
	}
	return request, err
}

func (c *Console) confirm(v *visit, action intent.Action, request intent.Bulk) (result intent.BulkResult, err error) {
	request.Note, request.NewKey = v.field("note"), v.field("new_key") != ""
	if rate := v.field("rate"); rate != "" {
		if request.Rate, err = intent.ParseRate(rate); err != nil {
			return result, rules.Refuse(rules.Invalid, "%v", err)
		}
	}
	return c.service.Bulk(v.Context(), v.Actor, action, request)
}

func newReport(action intent.Action, result intent.BulkResult) *report {
	r := &report{Action: action, More: result.More, Message: result.Message}
	var acted []string
	for _, item := range result.Items {
		if item.Action != intent.Skip {
			acted = append(acted, item.ID)
		}
		g := r.groupOf(item)
		if g.Count++; item.Action != intent.Skip || len(g.IDs) < maxNamed {
			g.IDs = append(g.IDs, item.ID)
		}
	}
	r.Acted, r.Skipped, r.IDs = len(acted), len(result.Items)-len(acted), packIDs(acted...)
	return r
}

func (r *report) groupOf(item intent.BulkItem) *group {
	at := slices.IndexFunc(r.Groups, func(g *group) bool { return g.Action == item.Action && g.Why == item.Why })
	const others = "the rest, each for a reason of its own"
	switch {
	case at >= 0:
		return r.Groups[at]
	case len(r.Groups) >= maxGroups && item.Why != others:
		return r.groupOf(intent.BulkItem{Action: item.Action, Why: others})
	}
	r.Groups = append(r.Groups, &group{Action: item.Action, Why: item.Why})
	return r.Groups[len(r.Groups)-1]
}

// Verb is the action as a button says it.
func (r *report) Verb() string { return strings.ToUpper(string(r.Action[:1])) + string(r.Action[1:]) }

// Title says how many were, or would be, acted on.
func (r *report) Title() string {
	if r.DryRun {
		return "Dry run: " + number(r.Acted) + " would be " + string(r.Action) + "ed"
	}
	return r.Verb() + "ed " + number(r.Acted)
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
