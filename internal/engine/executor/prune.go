package executor

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/semelhq/semel/consumer"
	"github.com/semelhq/semel/internal/core/rules"
	"github.com/semelhq/semel/internal/store/ledger"
)

const (
	// A page shares a commit with live work, so these bound how much longer that takes.
	pruneCount = 256
	pruneBytes = 4 << 20
	// pruneGap lets live work have commits to itself between pages.
	pruneGap = 5 * time.Millisecond
	// The rest between rounds is PruneAfter, kept within these bounds.
	leastRest = 15 * time.Second
	mostRest  = time.Minute
	// restPerSpared lengthens the rest, so that no more than 200 a second are read only to be spared.
	restPerSpared = 5 * time.Millisecond
	// scanEvery is the longest between two searches of the tables that have no index by age.
	scanEvery = time.Hour
)

// keepPruning goes through all that is old enough, oldest first, and rests.
// Only its place in a round is remembered, so whatever it spares is met again.
func (e *Executor) keepPruning(ctx context.Context) {
	var scanned time.Time
	age := e.config.PruneAfter
	for rest := rand.N(time.Second); pause(ctx, rest); {
		spared, err := e.pruneFrom(ctx, ledger.OldIntents)
		sparedCases, errCases := e.pruneFrom(ctx, ledger.OldCases)
		err = errors.Join(err, errCases)
		if time.Since(scanned) >= min(age, scanEvery) {
			_, errPlans := e.pruneFrom(ctx, ledger.OldPlans)
			err = errors.Join(err, errPlans, e.pruneLetters(ctx))
			scanned = time.Now()
		}
		if err != nil && ctx.Err() == nil {
			e.config.Log.Warn().Err(err).Msg("some finished work was not pruned, and will be tried again")
		}
		rest = min(max(age, leastRest), mostRest) + time.Duration(spared+sparedCases)*restPerSpared + rand.N(time.Second)
	}
}

// pruneFrom goes through one source. A candidate that fails holds up no other, and the first fault is returned.
func (e *Executor) pruneFrom(ctx context.Context, source ledger.Source) (spared int, fault error) {
	var past ledger.Candidate
	for {
		page, err := e.ledger.Candidates(ctx, source, e.config.PruneAfter, past, pruneCount)
		if err != nil {
			return spared, errors.Join(fault, err)
		}
		var pruned, gone int
		for _, result := range e.prunePage(ctx, source, page) {
			switch {
			case result.err != nil || result.Spared != "":
				spared++
				fault = cmp.Or(fault, result.err)
			case result.Pruned:
				pruned++
			default:
				gone++
			}
		}
		// Following another executor would only mean waiting for its locks.
		if behind := pruned == 0 && gone > 0; behind || len(page) < pruneCount || ctx.Err() != nil {
			return spared, fault
		}
		past = page[len(page)-1]
	}
}

type pruneResult struct {
	rules.Pruning
	err error
}

// prunePage commits a page, in parts if it is heavy.
func (e *Executor) prunePage(ctx context.Context, source ledger.Source, page []ledger.Candidate) (results []pruneResult) {
	for len(page) > 0 && pause(ctx, pruneGap) {
		var part []rules.Command
		var asked []*rules.Asked[rules.Pruning]
		for bytes := 0; len(page) > 0 && bytes < pruneBytes; page = page[1:] {
			command := rules.Ask(e.pruneRequest(source, page[0].ID))
			part = append(part, command)
			asked = append(asked, command)
			bytes += page[0].Bytes
		}
		// A candidate whose row somebody has locked is left for the next round.
		bounded, cancel := context.WithTimeout(ctx, answerWithin)
		for i, result := range e.commitAll(bounded, part) {
			results = append(results, pruneResult{asked[i].Answer, result.Err})
		}
		cancel()
	}
	return results
}

func (e *Executor) pruneRequest(source ledger.Source, id string) rules.Request[rules.Pruning] {
	if source == ledger.OldCases {
		return rules.PruneCase{ID: id, After: e.config.PruneAfter}
	}
	return rules.Prune{ID: id, After: e.config.PruneAfter}
}

func (e *Executor) pruneLetters(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, mostRest)
	defer cancel()
	letters := consumer.NewDeadLetters(e.config.Pool, e.config.Streams.Namespace)
	for {
		n, err := letters.Prune(ctx, e.config.PruneAfter, pruneCount)
		if err != nil || n < pruneCount || !pause(ctx, pruneGap) {
			return err
		}
	}
}

// pause reports whether the time passed before ctx ended.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
