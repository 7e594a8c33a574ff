package rules

import (
	"fmt"
	"time"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/access"
	"github.com/semelhq/semel/internal/core/catalog"
	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/internal/core/view"
)

// Pause stops a tool's attempts in the whole fleet. With Resume it lifts the pause
// instead, and has an open breaker probe at once. The answer is the tool's status.
type Pause struct {
	Tool   string
	Resume bool
	Actor  access.Actor
	Note   string
}

// Keys implements [Request].
func (p Pause) Keys(cat *catalog.Catalog) []record.Key { return stopKeys(cat, p.Tool) }

func (p Pause) answer(t *tx) (*intent.ToolStatus, error) {
	s := t.spec(p.Tool)
	switch {
	case t.isForgotten(s) && !t.flow(p.Tool).Stopped():
		return nil, access.Refuse(access.NotFound, "there is no tool %q", p.Tool)
	case !p.Actor.On(p.Tool).Operates(s.Owner) && !p.answersCase(t):
		return nil, access.Refuse(access.Forbidden, "pausing or resuming %s needs the role %q", p.Tool, access.OperatingRole(s.Owner))
	}
	if err := access.CheckNote(p.Note); err != nil {
		return nil, err
	}
	switch f := t.flow(p.Tool); {
	case p.Resume && f.Stopped():
		t.audit(p.Actor, intent.Act{Action: "resume_tool", Subject: p.Tool, Tool: p.Tool, Note: p.Note})
		p.resume(t)
	case !p.Resume && f.Pause == nil:
		t.audit(p.Actor, intent.Act{Action: "pause_tool", Subject: p.Tool, Tool: p.Tool, Note: p.Note})
		f = t.editFlow(p.Tool)
		f.Pause = &record.Pause{By: p.Actor.Name, Note: p.Note}
		t.recordStopped(f)
	}
	return view.ToolStatus(t.flow(p.Tool)), nil
}

// answersCase reports whether the actor resumes a tool whose case has come to them, as an overdue one does.
func (p Pause) answersCase(t *tx) bool {
	c := t.caseOnTopic(stoppedTopic(p.Tool))
	return p.Resume && isOpen(c) && p.Actor.MayDecide(&c.Case)
}

func (p Pause) resume(t *tx) {
	f := t.editFlow(p.Tool)
	f.Pause = nil
	t.endReview(f, intent.Closing{By: p.Actor.Name, Note: view.WithRemark("the tool was resumed", p.Note)})
	t.probeNow(p.Tool)
	if !f.Stopped() {
		t.recordStarted(f)
	}
}

// ReviewStop tells the owner of a tool that has been stopped for too long, if it has.
type ReviewStop struct{ Tool string }

// Keys implements [Command].
func (r ReviewStop) Keys(cat *catalog.Catalog) []record.Key { return stopKeys(cat, r.Tool) }

func (r ReviewStop) step(t *tx) error {
	if !t.due(t.flow(r.Tool).ReviewAt) {
		return nil
	}
	f := t.editFlow(r.Tool)
	f.ReviewAt = time.Time{}
	why := "its provider keeps failing"
	if f.Pause != nil {
		why = fmt.Sprintf("%s paused it (%s)", f.Pause.By, view.Clip(f.Pause.Note, 300))
	}
	c := t.newCase(intent.CaseToolStopped, r.Tool, "", t.spec(r.Tool))
	c.Topic = stoppedTopic(r.Tool)
	c.Summary = fmt.Sprintf("%s has been stopped since %s, because %s. Its intents wait, and spend no attempts. Resume it once they may go on.", r.Tool, view.Stamp(f.Since), why)
	t.openCase(c)
	return nil
}
