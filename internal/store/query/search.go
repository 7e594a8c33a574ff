package query

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/access"
)

// MaxSearched is how many intents of one state a search reads for a part of an id, since no index can find that.
// For an operator who is limited to some tools, it holds for each of them.
const MaxSearched = 50_000

// Found is a page of a search.
type Found struct {
	intent.Page[*intent.View]
	// PartsSince is zero unless [MaxSearched] cut the search. Intents from before it were then not looked through for a part of an id.
	PartsSince time.Time
}

// Search lists the intents whose id holds a text, whatever the case of its ASCII letters, or whose run
// or reference is that text, or which are about it. The filter narrows them. The newest come first.
func (r *Reader) Search(ctx context.Context, text string, f IntentFilter) (found Found, err error) {
	if err := intent.CheckID(text); err != nil {
		return found, access.Refuse(access.Invalid, "the text to search for %v", err)
	}
	states, err := f.check()
	if err != nil {
		return found, err
	}
	found.PartsSince, err = r.searchHorizon(ctx, f, states)
	if err != nil {
		return found, err
	}
	f.text, f.partsSince = text, found.PartsSince
	found.Page, err = r.Intents(ctx, f)
	return found, err
}

// searchHorizon is the time since which no state has more than [MaxSearched] intents, give or take one batch. It is zero if none has that many.
func (r *Reader) searchHorizon(ctx context.Context, f IntentFilter, states []intent.State) (time.Time, error) {
	var p params
	states = slices.DeleteFunc(slices.Clone(states), func(s intent.State) bool { return s == intent.Running }) // The slots bound those.
	wanted, where := f.wantedStates(&p, states)
	where += p.equal("tool", f.Tool) + p.between("created_at", f.Since, f.Until) + notRunning(f.Tool+strings.Join(f.Within, ""))
	times, err := collect(ctx, r, pgx.RowTo[time.Time], `SELECT created_at FROM `+wanted+`, LATERAL (
			SELECT created_at FROM {schema}.intents WHERE state = wanted.state`+where+` ORDER BY created_at DESC OFFSET `+p.add(MaxSearched)+` LIMIT 1) i
		ORDER BY created_at DESC LIMIT 1`, p...)
	if len(times) == 0 {
		return time.Time{}, err
	}
	return times[0].UTC(), err
}

// selectByText merges the newest that each way of matching gives. All but the first have an index, and so no bound on age.
func (f IntentFilter) selectByText(p *params, states []intent.State, size, where, newest string) string {
	holdsText := ` AND strpos(lower(id), lower(` + p.add(f.text) + `::text COLLATE "C")) > 0` + p.between("created_at", f.partsSince, time.Time{})
	byRun, byAbout := f, f
	byRun.Run, byAbout.About = f.text, f.text
	byColumn := func(column string) string {
		return `SELECT created_at, id, ` + size + ` FROM {schema}.intents WHERE state || '' = ANY(` + p.add(states) + `::text[])` +
			where + p.within(f.Within) + p.equal(column, f.text)
	}
	ways := []string{
		f.selectByState(p, states, size, where+holdsText, newest),
		byRun.selectByState(p, states, size, where+p.equal("run", f.text), newest),
		byAbout.selectByAbout(p, states, size, where),
		byColumn("reference"),
		byColumn("id"),
	}
	return `SELECT * FROM ((` + strings.Join(ways, newest+`) UNION (`) + newest + `)) matches`
}
