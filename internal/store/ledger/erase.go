package ledger

import (
	"context"
	"errors"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/semelhq/semel/dedupe"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/internal/core/rules"
	"github.com/semelhq/semel/internal/text/mention"
)

// An erasure first commits a step that empties the records, and tags them. All else follows from those tags, or from
// the value itself, and changes nothing twice. So it may be cut short anywhere, and begun again.

// maxNamed is about how many ids one answer lists.
const maxNamed = 1000

// selectDuplicates leaves out those that have been erased for this value, so an erasure that is cut short gets further the next time.
const selectDuplicates = `SELECT m.intent FROM {schema}.marks m WHERE mark = $1::uuid
	AND NOT EXISTS (SELECT FROM {schema}.intents WHERE id = m.intent AND position($2::bytea IN facts) > 0) LIMIT $3`

// hasAnyTag holds for a row of intents or plans that has been erased, for whichever value.
const hasAnyTag = `position('` + record.ErasureTagPrefix + `' IN facts) > 0`

var errAnswerIsFull = errors.New("the answer has as many ids as it may")

// An Eraser does the work of one request to erase a value.
type Eraser struct {
	// Report is what it has done so far.
	Report intent.Erasure

	ledger *Ledger
	commit func(context.Context, rules.Erase) (rules.Erasing, error)
	about  dedupe.Mark
	tag    string
	// finder is nil in a repair, which does not know the value.
	finder *mention.Finder
	// visited has the families that it has dealt with.
	visited map[string]bool
	// witnessIsAway says that a notice has failed, so no other is tried.
	witnessIsAway bool
}

// A Stage is one part of an erasure. It does a bounded share of its work, beginning after
// a place, and returns the place to go on from. That is empty at the start, and at the end.
type Stage func(ctx context.Context, after string) (next string, err error)

// NewEraser takes a value as [record.AboutValues] spells it. commit runs a step in this ledger.
func (l *Ledger) NewEraser(value string, dryRun bool, commit func(context.Context, rules.Erase) (rules.Erasing, error)) *Eraser {
	e := l.newEraser(record.AboutMark(value), commit)
	e.finder, e.Report.DryRun = mention.Of(value), dryRun
	return e
}

func (l *Ledger) newEraser(about dedupe.Mark, commit func(context.Context, rules.Erase) (rules.Erasing, error)) *Eraser {
	return &Eraser{ledger: l, commit: commit, about: about, tag: record.ErasureTag(about), visited: map[string]bool{},
		Report: intent.Erasure{Erased: []string{}, Left: []intent.Left{}}}
}

// TableStages are those that work on the database, in order. The streams come after them.
func (e *Eraser) TableStages() []Stage {
	stages := []Stage{e.eraseFamilies}
	for _, table := range erasableTables {
		stages = append(stages, func(ctx context.Context, after string) (string, error) { return e.eraseTable(ctx, table, after) })
	}
	return append(stages, e.eraseIntake, e.eraseOutbox)
}

// IsFull reports whether the answer should be given now, since it lists enough.
func (e *Eraser) IsFull() bool { return len(e.Report.Erased)+len(e.Report.Left) >= maxNamed }

// Leave names something that still holds the value, or may.
func (e *Eraser) Leave(what, why string) {
	if left := (intent.Left{What: what, Why: why}); !slices.Contains(e.Report.Left, left) {
		e.Report.Left = append(e.Report.Left, left)
	}
}

// isInRepair reports whether the eraser carries out the witness's notices, and so does not know the value.
func (e *Eraser) isInRepair() bool { return e.finder == nil }

func (e *Eraser) mentions(texts ...[]byte) bool { return !e.isInRepair() && e.finder.In(texts...) }

// eraseFamilies goes through every id that was ever taken. Marks alone would miss what was recorded before its tool had `about`.
func (e *Eraser) eraseFamilies(ctx context.Context, after string) (next string, err error) {
	found, next, err := e.search(ctx, allIDs, after)
	if err != nil {
		return "", err
	}
	for _, id := range found {
		err := e.eraseFamily(ctx, intent.Root(id), false)
		if errors.Is(err, errAnswerIsFull) {
			return max(after, " "), nil // A space comes before any id, and is not the empty place.
		}
		if err != nil {
			return "", err
		}
	}
	return next, e.nameWhatStays(ctx, found)
}

// nameWhatStays looks at erased and pruned records again, since some of what they keep is text too.
func (e *Eraser) nameWhatStays(ctx context.Context, ids []string) error {
	fates, err := e.ledger.readFates(ctx, ids)
	if err != nil {
		return err
	}
	for _, id := range ids {
		if !fates[id].isOver() {
			continue
		}
		text, err := e.textOf(ctx, allIDs, id)
		if err != nil {
			return err
		}
		if e.mentions(text) {
			e.Leave(id, "the value is in something that stays for good: an id, a run, a reference, or the name of a step or an argument")
		}
	}
	return nil
}

// eraseFamily also erases the family's duplicates, which have shown its result.
func (e *Eraser) eraseFamily(ctx context.Context, root string, regardless bool) error {
	if e.visited[root] {
		return nil
	}
	if len(e.Report.Erased) >= maxNamed && !e.Report.DryRun && !e.isInRepair() {
		return errAnswerIsFull
	}
	result, err := e.commit(ctx, rules.Erase{ID: root, About: e.about, Regardless: regardless, DryRun: e.Report.DryRun})
	if err != nil {
		return err
	}
	if result.Left != "" {
		e.Leave(root, result.Left)
	}
	if len(result.Family) == 0 {
		return nil
	}
	e.visited[root] = true
	e.Report.Left = slices.DeleteFunc(e.Report.Left, func(left intent.Left) bool { return left == intent.Left{What: root, Why: intent.NotAbout} })
	e.Report.Erased = append(e.Report.Erased, result.Changed...)
	if err := e.eraseHistory(ctx, root, result.Family); err != nil {
		return err
	}
	duplicates, err := queryAll(ctx, e.ledger, pgx.RowTo[string], selectDuplicates, [16]byte(record.DuplicateOfMark(root)), []byte(e.tag), 2*maxNamed)
	if err != nil {
		return err
	}
	for _, id := range duplicates {
		if err := e.eraseFamily(ctx, intent.Root(id), true); err != nil {
			return err
		}
	}
	return nil
}
