package service

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/access"
	"github.com/semelhq/semel/internal/core/rules"
	"github.com/semelhq/semel/internal/engine/executor"
	"github.com/semelhq/semel/internal/store/query"
)

const (
	// maxActed is the most that one request acts on, and the most ids that it names.
	maxActed = 10_000
	// maxSkipped bounds the answer to a selection that is mostly skipped.
	maxSkipped = 40_000
	// atOnce commands are in flight together, which is what one commit takes.
	atOnce = 256
)

// A bulk is one request under way.
type bulk struct {
	*Service
	intent.Bulk
	actor  access.Actor
	action intent.Action
	filter query.DeadFilter
	// inParts says that the request gave a limit of its own.
	inParts bool
	// equals holds, for each import at hand, an intent that asks for the same effect.
	equals map[string]string
	// oneLetter keeps unreadable messages, which share no commit, from taking the whole pool.
	oneLetter sync.Mutex

	acted  int
	result intent.BulkResult
}

// Bulk replays or discards dead letters, recovers intents in doubt, or cancels unfinished ones.
// After an error some may have been acted on; each action is safe to ask for again.
func (s *Service) Bulk(ctx context.Context, actor access.Actor, action intent.Action, request intent.Bulk) (intent.BulkResult, error) {
	b := &bulk{Service: s, Bulk: request, actor: actor, action: action, inParts: request.Limit > 0, result: intent.BulkResult{Items: []intent.BulkItem{}},
		filter: query.DeadFilter{Tool: request.Tool, Agent: request.Agent, Code: request.Code, Since: request.Since, Until: request.Until, Within: actor.Tools}}
	if err := cmp.Or(access.CheckOperator(actor), b.check()); err != nil {
		return intent.BulkResult{}, err
	}
	b.Limit = min(cmp.Or(b.Limit, maxActed), maxActed)
	run := b.runFiltered
	if b.IDs != nil { // an empty list selects nothing, whatever else is given
		run = b.runNamed
	}
	if err := run(ctx); err != nil {
		return intent.BulkResult{}, err
	}
	switch {
	case len(b.result.Items) == 0 && action == intent.Recover:
		b.result.Message = "no intent in doubt matches the selection"
	case len(b.result.Items) == 0 && action == intent.Cancel:
		b.result.Message = "no unfinished intent matches the selection"
	case len(b.result.Items) == 0:
		b.result.Message = "no dead letter matches the selection"
	case b.result.More && b.acted < b.Limit:
		b.result.Message = fmt.Sprintf("it stopped after skipping %d; narrow the selection to reach the rest", len(b.result.Items)-b.acted)
	}
	return b.result, nil
}

func (b *bulk) check() error {
	var why string
	switch {
	case !slices.Contains([]intent.Action{intent.Replay, intent.Discard, intent.Recover, intent.Cancel}, b.action):
		why = fmt.Sprintf("%q is not a bulk action; use replay, discard, recover or cancel", b.action)
	case len(b.Args) > 0 && (b.action != intent.Replay || len(b.IDs) != 1):
		why = `"args" goes only with a replay of one intent; name that in "ids"`
	case len(b.Args) > intent.MaxSize:
		why = fmt.Sprintf(`"args" is %v`, intent.ErrTooLarge)
	case b.IDs == nil && b.Tool == "" && b.Agent == "" && b.Code == "" && b.Since.IsZero() && b.Until.IsZero() && !b.All:
		why = `nothing is selected; give "ids", "tool", "agent", "code", "since" or "until", or say "all"`
	case len(b.IDs) > maxActed:
		why = fmt.Sprintf(`"ids" has more than %d; send them in parts`, maxActed)
	case b.Force && len(b.IDs) == 0:
		why = `"force" goes only with "ids"; name each intent that is to be forced`
	case b.NewKey && b.action == intent.Recover:
		why = `"new_key" cannot go with recover, since only the old key keeps an intent in doubt from a second effect; leave it out`
	case b.NewKey && b.action != intent.Replay:
		why = `"new_key" goes only with replay; leave it out`
	case b.Code != "" && b.action == intent.Recover:
		why = `an intent in doubt has no "code"; select by "tool", "since" or "until"`
	case b.Limit < 0:
		why = `"limit" is negative; give how many to act on, or leave it out`
	case b.DryRun && strings.TrimSpace(b.Note) == "":
		return b.filter.Check()
	default:
		return cmp.Or(b.filter.Check(), access.CheckNote(b.Note))
	}
	return access.Refuse(access.Invalid, "%s", why)
}

func (b *bulk) runNamed(ctx context.Context) error {
	found, err := b.read.Named(ctx, b.IDs)
	if err != nil {
		return err
	}
	found = slices.DeleteFunc(found, func(c query.Candidate) bool { return !b.actor.SeesTool(c.Tool) })
	told := map[string]bool{}
	for _, c := range found {
		told[c.ID] = true
	}
	for _, id := range b.IDs {
		if !told[id] {
			told[id] = true
			b.result.Items = append(b.result.Items, skip(id, "there is no such intent, nor an unreadable message that is still open"))
		}
	}
	return b.work(ctx, found)
}

func (b *bulk) runFiltered(ctx context.Context) error {
	var after query.Position
	// The spare ones make up for skips, and show whether there are more.
	for most := b.Limit + atOnce; ; most = maxActed {
		found, err := b.read.Candidates(ctx, b.action, b.filter, after, most)
		if err != nil {
			return err
		}
		if err := b.work(ctx, found); err != nil || b.result.More || len(found) < most {
			return err
		}
		after = found[most-1].Position()
	}
}

// work goes through candidates in order.
func (b *bulk) work(ctx context.Context, candidates []query.Candidate) (err error) {
	var imports []string
	for _, c := range candidates {
		if c.Imported && b.action == intent.Replay {
			imports = append(imports, c.ID)
		}
	}
	b.equals, err = b.read.Equals(ctx, imports)
	if err != nil {
		return err
	}
	for len(candidates) > 0 {
		if b.acted == b.Limit || len(b.result.Items)-b.acted >= maxSkipped {
			b.result.More = true
			return nil
		}
		n, err := b.round(ctx, candidates[:min(len(candidates), atOnce)])
		if err != nil {
			return err
		}
		candidates = candidates[n:]
	}
	return nil
}

// round deals with as many of the candidates as the limit allows, and returns how many that was.
func (b *bulk) round(ctx context.Context, candidates []query.Candidate) (int, error) {
	items, left := make([]intent.BulkItem, len(candidates)), b.Limit-b.acted
	// A trial finds the skips, which must use up neither a turn nor the limit.
	if b.DryRun || b.Rate > 0 || len(items) > left {
		if err := b.pass(ctx, candidates, items, true); err != nil {
			return 0, err
		}
		for acted(items) > left || acted(items) == left && items[len(items)-1].Action == intent.Skip {
			items = items[:len(items)-1]
		}
	}
	if !b.DryRun {
		if err := b.pass(ctx, candidates[:len(items)], items, false); err != nil {
			return 0, err
		}
	}
	b.result.Items = append(b.result.Items, items...)
	b.acted += acted(items)
	return len(items), nil
}

func acted(items []intent.BulkItem) (n int) {
	for _, item := range items {
		if item.Action != intent.Skip {
			n++
		}
	}
	return n
}

// pass fills in the items that are not yet known to be skipped, all at once, so that they share commits.
func (b *bulk) pass(ctx context.Context, candidates []query.Candidate, items []intent.BulkItem, dryRun bool) error {
	group, ctx := errgroup.WithContext(ctx)
	turn := b.acted
	for i, c := range candidates {
		if items[i].Action == intent.Skip {
			continue
		}
		outcome := b.revisit(ctx, c, time.Duration(turn)*b.Rate.Gap(), dryRun)
		turn++
		group.Go(func() (err error) {
			items[i], err = outcome()
			items[i].Tool, items[i].Code = c.Tool, c.Code
			return err
		})
	}
	return group.Wait()
}

// revisit queues its command before it returns, so that an order_by line is joined oldest first.
func (b *bulk) revisit(ctx context.Context, c query.Candidate, after time.Duration, dryRun bool) func() (intent.BulkItem, error) {
	switch {
	case !b.filter.Matches(c):
		return func() (intent.BulkItem, error) { return skip(c.ID, "it does not match the rest of the selection"), nil }
	case c.Unreadable():
		return func() (intent.BulkItem, error) { return b.revisitLetter(ctx, c.ID, dryRun) }
	case b.action == intent.Cancel:
		return executor.Begin(ctx, b.executor, rules.CancelSelected{Cancel: rules.Cancel{ID: c.ID, Actor: b.actor, Note: b.Note}, DryRun: dryRun})
	}
	return executor.Begin(ctx, b.executor, rules.Revisit{
		Action: b.action, ID: c.ID, Tool: c.Tool, Actor: b.actor, Note: b.Note, After: after, Gap: b.Rate.Gap(),
		DryRun: dryRun, NewKey: b.NewKey, Force: b.Force, InParts: b.inParts, Equal: b.equals[c.ID], Args: b.Args,
	})
}

func skip(id, why string) intent.BulkItem {
	return intent.BulkItem{ID: id, Action: intent.Skip, Why: why}
}
