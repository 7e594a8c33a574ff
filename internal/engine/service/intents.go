package service

import (
	"context"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/access"
	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/internal/core/rules"
	"github.com/semelhq/semel/internal/engine/executor"
	"github.com/semelhq/semel/internal/store/query"
)

// SubmitIntent records an intent, or finds it on record.
func (s *Service) SubmitIntent(ctx context.Context, actor access.Actor, submission intent.Submission, wait Wait) (*intent.View, error) {
	if submission.Intent == nil {
		return nil, access.Refuse(access.Invalid, "this is a plan; submit it as one")
	}
	w := s.intentWaiter(submission.ID(), wait)
	defer w.stop()
	admission, err := s.admit(ctx, actor, submission, wait)
	if err != nil {
		return nil, err
	}
	return w.await(ctx, admission.Intent)
}

func (s *Service) admit(ctx context.Context, actor access.Actor, submission intent.Submission, wait Wait) (rules.Admission, error) {
	if err := access.CheckAgent(actor); err != nil {
		return rules.Admission{}, err
	}
	if err := awaitRoomToDecode(ctx, submission); err != nil {
		return rules.Admission{}, err
	}
	admit := s.executor.Admit
	if wait.For == Forever {
		admit = s.executor.AdmitInTurn
	}
	admission, err := admit(ctx, actor.Name, submission)
	if err == nil && admission.Conflict != nil {
		err = admission.Conflict
	}
	return admission, err
}

// Intent returns an intent's view.
func (s *Service) Intent(ctx context.Context, actor access.Actor, id string, wait Wait) (*intent.View, error) {
	w := s.intentWaiter(id, wait)
	defer w.stop()
	view, err := s.read.Intent(ctx, id)
	if err != nil {
		return nil, err
	}
	if !seesIntent(actor, view) {
		return nil, notFound("intent", id)
	}
	last := latest[*intent.View]{view: view}
	if wait.Until == Actionable && view.State == intent.Duplicate && view.Next == intent.Wait {
		// It is the twin that waits for a person, and that a guard would run.
		last = w.shed(ctx, last)
		if _, err := s.Intent(ctx, actor, last.view.SameAs, wait); err == nil {
			return s.Intent(ctx, actor, id, Wait{})
		}
	}
	view, err = w.finish(ctx, w.follow(ctx, last))
	if err != nil {
		return nil, err
	}
	return s.shown(ctx, actor, view)
}

// Intents lists the intents that the actor may see, newest first.
func (s *Service) Intents(ctx context.Context, actor access.Actor, filter query.IntentFilter) (intent.Page[*intent.View], error) {
	if !actor.Operator {
		if filter.Agent != "" && filter.Agent != actor.Name {
			return intent.Page[*intent.View]{Items: []*intent.View{}}, nil
		}
		filter.Agent = actor.Name
	}
	filter.Within = actor.Tools
	page, err := s.read.Intents(ctx, filter)
	if err == nil {
		err = s.withhold(ctx, actor, page.Items...)
	}
	return page, err
}

// Explain says what was authorized, why each attempt was allowed, and what shows the outcome.
func (s *Service) Explain(ctx context.Context, actor access.Actor, id string) (*intent.Explanation, error) {
	e, err := s.read.Explain(ctx, id)
	if err != nil {
		return nil, err
	}
	if e == nil || !seesIntent(actor, &e.Intent) {
		return nil, notFound("intent", id)
	}
	return e, s.withhold(ctx, actor, &e.Intent)
}

// Cancel stops an intent's attempts, for its agent or its tool's owner.
func (s *Service) Cancel(ctx context.Context, actor access.Actor, id, note string, wait Wait) (*intent.View, error) {
	if intent.CheckID(id) != nil {
		return nil, notFound("intent", id)
	}
	if err := s.checkIntentWithinLimit(ctx, actor, id); err != nil {
		return nil, err
	}
	w := s.intentWaiter(id, wait)
	defer w.stop()
	view, err := executor.Do(ctx, s.executor, rules.Cancel{ID: id, Actor: actor, Note: note})
	if err != nil {
		return nil, err
	}
	view, err = w.await(ctx, view)
	if err != nil {
		return nil, err
	}
	return s.shown(ctx, actor, view)
}

// An Undoing is how far the undo of an intent has come.
type Undoing struct {
	// View is that of ID~undo, or the original's own while there is none.
	View *intent.View
	// Coming says that an executor with the tool has yet to begin the undo.
	Coming bool
}

// AtRest reports whether the undo has ended or waits for a person.
func (u Undoing) AtRest() bool { return !u.Coming && u.View.AtRest() }

// UndoIntent takes back a succeeded intent's effect, once.
func (s *Service) UndoIntent(ctx context.Context, actor access.Actor, id, note string, wait Wait) (Undoing, error) {
	if intent.CheckID(id) != nil {
		return Undoing{}, notFound("intent", id)
	}
	if err := s.checkIntentWithinLimit(ctx, actor, id); err != nil {
		return Undoing{}, err
	}
	w := waiter[Undoing]{
		watching: s.watch(id, wait),
		sizer:    undoSizer,
		done: func(u Undoing) bool {
			return !u.Coming && wait.over(u.View.State.Final(), u.View.AtRest(), u.View.Next)
		},
		next: func(ctx context.Context, last Undoing, _ *record.Intent) (Undoing, error) {
			view, coming, err := s.read.Undo(ctx, id)
			if view == nil {
				return last, err
			}
			return Undoing{view, coming}, nil
		},
	}
	defer w.stop()
	view, err := executor.Do(ctx, s.executor, rules.UndoIntent{ID: id, Actor: actor, Note: note})
	if err != nil {
		return Undoing{}, err
	}
	undoing := Undoing{View: view}
	if view.ID == id { // its own view does not tell whether an undo is still to come
		undoing, err = w.next(ctx, undoing, nil)
		if err != nil {
			return Undoing{}, err
		}
	}
	undoing, err = w.await(ctx, undoing)
	if err != nil {
		return Undoing{}, err
	}
	return undoing, s.withhold(ctx, actor, undoing.View)
}
