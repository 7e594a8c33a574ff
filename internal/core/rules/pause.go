package rules

import (
	"fmt"
	"time"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/access"
	"github.com/semelhq/semel/internal/core/catalog"
)

// A PauseNote is who paused a tool, and why.
type PauseNote struct {
	By   string `json:"by"`
	Note string `json:"note"`
}

// Pause stops a tool's attempts in the whole fleet, or with Resume lifts that
// and has an open breaker probe at once. The answer is an [*intent.ToolStatus].
type Pause struct {
	Tool   string
	Resume bool
	Actor  access.Actor
	Note   string
}

// Keys implements [Command].
func (p Pause) Keys(cfg *catalog.Catalog) []Key {
	return append(toolKeys(cfg, p.Tool), stopKeys(p.Tool)...)
}

func stoppedTopic(tool string) string { return "stopped " + tool }

func stopKeys(tool string) []Key { return []Key{{FlowLockKey, tool}, {TopicKey, stoppedTopic(tool)}} }

func (p Pause) step(t *tx) (any, error) {
	s := t.spec(p.Tool)
	switch {
	case t.unofferedFor(s, Forgotten) && !t.flow(p.Tool).Stopped():
		return nil, access.Refuse(access.NotFound, "there is no tool %q", p.Tool)
	case !p.Actor.Operates(s.Owner) && !p.asked(t):
		return nil, access.Refuse(access.Forbidden, "pausing or resuming %s needs the role %q", p.Tool, access.OperatingRole(s.Owner))
	}
	if err := access.CheckNote(p.Note); err != nil {
		return nil, err
	}
	switch f := t.flow(p.Tool); {
	case p.Resume && f.Stopped():
		p.resume(t)
	case !p.Resume && f.Pause == nil:
		f = t.editFlow(p.Tool)
		f.Pause = &PauseNote{p.Actor.Name, p.Note}
		t.stopped(f)
	}
	return t.flow(p.Tool).Status(), nil
}

// asked reports whether the actor resumes a tool whose case has come to them, as an overdue one does.
func (p Pause) asked(t *tx) bool {
	return p.Resume && t.underReview(p.Tool) && p.Actor.MayDecide(&t.topic(stoppedTopic(p.Tool)).Case)
}

func (p Pause) resume(t *tx) {
	f := t.editFlow(p.Tool)
	f.Pause, f.ReviewAt = nil, time.Time{}
	t.endReview(p.Tool, intent.Closing{By: p.Actor.Name, Note: withNote("the tool was resumed", p.Note)})
	if t.probeNow(p.Tool); !f.Stopped() {
		t.started(f)
	}
}

// stopped announces that a tool's intents wait.
func (t *tx) stopped(f *Flow) {
	if f.Since.IsZero() {
		f.Since = t.now
	}
	if f.ReviewAt.IsZero() && !t.underReview(f.Tool) {
		f.ReviewAt = t.now.Add(t.spec(f.Tool).Owner.ReviewWithin)
	}
	t.emit(intent.EventToolPaused, f.Tool, "", f.Status())
}

func (t *tx) started(f *Flow) {
	f.Since, f.ReviewAt = time.Time{}, time.Time{}
	t.endReview(f.Tool, intent.Closing{Note: "the provider works again"})
	t.emit(intent.EventToolResumed, f.Tool, "", f.Status())
}

func (t *tx) underReview(tool string) bool {
	last := t.topic(stoppedTopic(tool))
	return last != nil && last.Closed == nil
}

func (t *tx) endReview(tool string, closing intent.Closing) {
	if t.underReview(tool) {
		t.close(*t.topic(stoppedTopic(tool)), closing)
	}
}

// Review tells the owner of a tool that has been stopped for too long, if it has.
type Review struct{ Tool string }

// Keys implements [Command].
func (r Review) Keys(cfg *catalog.Catalog) []Key {
	return append(toolKeys(cfg, r.Tool), stopKeys(r.Tool)...)
}

func (r Review) step(t *tx) (any, error) {
	if !t.due(t.flow(r.Tool).ReviewAt) {
		return nil, nil
	}
	f := t.editFlow(r.Tool)
	f.ReviewAt = time.Time{}
	why := "its provider keeps failing"
	if f.Pause != nil {
		why = fmt.Sprintf("%s paused it (%s)", f.Pause.By, clip(f.Pause.Note, 300))
	}
	c := t.newCase(intent.CaseToolStopped, r.Tool, "", t.spec(r.Tool))
	c.Topic = stoppedTopic(r.Tool)
	c.Summary = fmt.Sprintf("%s has been stopped since %s, because %s. Its intents wait, and spend no attempts. Resume it once they may go on.", r.Tool, stamp(f.Since), why)
	t.open(c)
	return nil, nil
}
