package service

import (
	"context"
	"time"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/access"
	"github.com/semelhq/semel/internal/core/rules"
	"github.com/semelhq/semel/internal/engine/executor"
)

const (
	// maxLateWaits and lateWaitFor bound the records of "told to wait" that are kept in memory while the database is away.
	maxLateWaits = 1024
	lateWaitFor  = time.Hour
)

// Call submits an intent for a model, which knows only calls and their answers.
// A duplicate waits for its twin. If repeatWithin is not 0, the id is one that
// the door has generated. The end of ctx stops only the waiting.
func (s *Service) Call(ctx context.Context, actor access.Actor, submission intent.Submission, repeatWithin time.Duration, wait Wait) (*intent.View, error) {
	if err := access.CheckAgent(actor); err != nil {
		return nil, err
	}
	until := time.Now().Add(wait.For)
	w := s.intentWaiter(submission.ID(), wait)
	defer w.stop()
	if err := awaitRoomToDecode(ctx, submission); err != nil {
		return nil, err
	}
	told := rules.ToldToWait{ID: submission.ID(), Agent: actor.Name}
	admission, err := s.executor.AdmitWithGeneratedID(context.WithoutCancel(ctx), actor.Name, submission, repeatWithin)
	if err == nil && admission.Conflict != nil {
		return nil, admission.Conflict
	}
	view := admission.Intent
	if err == nil {
		w.For = time.Until(until)
		view, err = w.await(ctx, view)
	}
	if err != nil {
		if repeatWithin > 0 && Unavailable(err) { // it may have been recorded, and the door will say to wait
			s.recordWaitLater(ctx, told, wait.Stop)
		}
		return nil, err
	}
	return s.answer(ctx, view, wait, until), nil
}

// CallStatus answers as [Service.Call] does, for an intent that is on record.
func (s *Service) CallStatus(ctx context.Context, actor access.Actor, id string, wait Wait) (*intent.View, error) {
	if err := access.CheckAgent(actor); err != nil {
		return nil, err
	}
	until := time.Now().Add(wait.For)
	view, err := s.Intent(ctx, actor, id, wait)
	if err != nil {
		return nil, err
	}
	return s.answer(ctx, view, wait, until), nil
}

// answer never fails: the view that it has is true, whatever has become of the database since.
func (s *Service) answer(ctx context.Context, view *intent.View, wait Wait, until time.Time) *intent.View {
	if view.Next != intent.Wait {
		return view
	}
	wait.For = time.Until(until)
	if view.SameAs != "" && wait.For > 0 {
		view = intentSizer.shed(ctx, latest[*intent.View]{view: view}).view
		s.awaitTwin(ctx, view.SameAs, wait)
	}
	waited := rules.ToldToWait{ID: view.ID, Agent: view.Agent}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), max(time.Until(until), 0)+lastLookWithin)
	defer cancel()
	fresh, err := executor.Do(ctx, s.executor, waited)
	if err != nil {
		s.recordWaitLater(ctx, waited, wait.Stop)
		return view
	}
	fresh.SeenBefore = view.SeenBefore
	return fresh
}

// awaitTwin shows nothing of the twin, which may be another agent's.
func (s *Service) awaitTwin(ctx context.Context, id string, wait Wait) {
	w := s.intentWaiter(id, wait)
	defer w.stop()
	ctx, cancel := context.WithTimeout(ctx, wait.For)
	defer cancel()
	if twin, _ := s.read.Intent(ctx, id); twin != nil { // without it there is only less waiting
		w.follow(ctx, latest[*intent.View]{view: twin})
	}
}

// recordWaitLater records, once the database is back, that an agent was told to wait.
func (s *Service) recordWaitLater(ctx context.Context, waited rules.ToldToWait, stop <-chan struct{}) {
	if s.lateWaits.Add(1) > maxLateWaits {
		s.lateWaits.Add(-1)
		return
	}
	waited.Already = true
	go func() {
		defer s.lateWaits.Add(-1)
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lateWaitFor)
		defer cancel()
		for {
			if _, err := executor.Do(ctx, s.executor, waited); !Unavailable(err) {
				return
			}
			select {
			case <-time.After(s.PollEvery):
			case <-ctx.Done():
				return
			case <-stop:
				return
			}
		}
	}()
}
