package service

import (
	"context"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/view"
	"github.com/semelhq/semel/internal/engine/executor"
	"github.com/semelhq/semel/internal/memory"
)

// answerCopies counts a view, the message that was read with it, and its encoding.
const answerCopies = 4

// Memory is the executor's budget. A door opens an account in it for each request, and passes that as the context.
func (s *Service) Memory() *memory.Budget { return s.executor.Memory() }

// awaitRoomToDecode comes before a submission is admitted. The executor gives the room back once it has queued the command.
func awaitRoomToDecode(ctx context.Context, submission intent.Submission) error {
	room := memory.Decoded(submission.Raw)
	if in := submission.Intent; in != nil { // Arguments that came in a string may have had their punctuation escaped.
		room = max(room, memory.Decoded(in.Args))
	}
	return memory.From(ctx).Wait(ctx, memory.Decoding, room)
}

// A sizer says how large a kind of view is, and gives it without what is large.
type sizer[V any] struct {
	size  func(V) int
	brief func(V) V
}

var (
	intentSizer = sizer[*intent.View]{intentSize, briefIntent}
	planSizer   = sizer[*intent.PlanView]{planSize, func(v *intent.PlanView) *intent.PlanView { return view.BriefPlan(v, memory.Small) }}
	undoSizer   = sizer[Undoing]{
		func(u Undoing) int { return intentSize(u.View) },
		func(u Undoing) Undoing { return Undoing{briefIntent(u.View), u.Coming} },
	}
)

func briefIntent(v *intent.View) *intent.View { return view.Brief(v, memory.Small) }

func intentSize(v *intent.View) int {
	if v == nil {
		return 0
	}
	return len(v.Args) + len(v.Result) + len(v.Reason)
}

func planSize(v *intent.PlanView) int {
	size := len(v.Reason)
	for _, step := range v.Steps {
		size += intentSize(step.Intent) + intentSize(step.Undo)
	}
	return size
}

// A latest is the newest view that a waiter has.
type latest[V any] struct {
	view V
	// fullSize is 0 unless the view has shed its bulk. It is then the size that it had.
	fullSize int
}

// shed lets go of a large view's bulk, so that a waiter costs as little on a large intent as on a small one.
// A caller with no account is the user's own code, and keeps its view.
func (z sizer[V]) shed(ctx context.Context, last latest[V]) latest[V] {
	account := memory.From(ctx)
	account.Release(memory.Answers)
	if size := z.size(last.view); account != nil && last.fullSize == 0 && size > memory.Small {
		return latest[V]{z.brief(last.view), size}
	}
	return last
}

// finish gives a whole view, with room for the answer. If there is none yet, it sheds the view, waits, and reads it again.
func (w waiter[V]) finish(ctx context.Context, last latest[V]) (V, error) {
	size := w.size(last.view)
	if last.fullSize == 0 && (size <= memory.Small || memory.From(ctx).Try(memory.Answers, answerCopies*size)) {
		return last.view, nil
	}
	last = w.look(ctx, w.shed(ctx, last), nil)
	if last.fullSize > 0 && w.done(last.view) { // Its caller would not ask again for what is missing.
		var none V
		return none, executor.ErrUnavailable
	}
	return last.view, nil
}
