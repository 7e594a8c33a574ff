package rules

import (
	"fmt"

	"github.com/semelhq/semel/dedupe"
	"github.com/semelhq/semel/intent"
)

// What an event carries, so that it fits a NATS message however it is escaped.
const (
	maxEventResult = 256 << 10
	maxEventReason = 2 << 10
)

// View is what Semel says about an intent. twin is a duplicate's, or nil if that has been pruned.
func View(it, twin *Intent) *intent.View {
	v := &intent.View{
		ID: it.ID, Agent: it.Agent, Tool: it.Tool, Run: it.Run, Reason: it.Reason,
		RepeatOf: it.RepeatOf, NotBefore: it.NotBefore, ExpiresAt: it.ExpiresAt,
		State: it.State, Attempts: len(it.Attempts), Error: it.Error, SameAs: it.SameAs, Canceled: it.Canceled, Contradicted: it.Contradicted,
		Version: it.Version, CreatedAt: it.Created, UpdatedAt: it.Updated,
	}
	if it.Args != nil {
		v.Args = it.Args.Raw()
	}
	if len(it.Cases) > 0 {
		v.Case = &it.Cases[0].CaseRef
	}
	shown := it
	if it.State == intent.Duplicate {
		v.Next, v.Advice = adviseDuplicate(it, twin)
		v.Contradicted = twin != nil && twin.Contradicted
		if twin != nil && twin.Agent == it.Agent {
			shown = twin
		}
	} else {
		v.Next, v.Advice = advise(it)
	}
	v.Result, v.ResultTruncated, v.Reference, v.Undone = shown.Result, shown.Truncated, shown.Reference, shown.Undo == undoDone
	return v
}

// PrunedView is what is left to say of an intent after pruning.
func PrunedView(c dedupe.Claim) *intent.View {
	v := &intent.View{ID: c.ID, Agent: c.Agent, Tool: c.Tool, Run: c.Run, State: intent.State(c.FinalState), Pruned: true, Next: intent.Stop}
	if v.State == intent.Succeeded {
		v.Next = intent.UseResult
	}
	v.Advice = fmt.Sprintf("This ended long ago as %s, and its details are no longer kept. Do not send it again.", v.State)
	return v
}

// Brief is a view without its arguments, and without a result of more than this many bytes.
func Brief(v *intent.View, mostResult int) *intent.View {
	brief := *v
	brief.Args, brief.Reason = nil, clip(v.Reason, maxEventReason)
	if len(v.Result) > mostResult {
		brief.Result, brief.ResultOmitted = nil, true
	}
	return &brief
}

func (t *tx) view(it *Intent) *intent.View { return View(it, t.twinOf(it)) }

func (t *tx) twinOf(it *Intent) *Intent {
	if it.SameAs == "" {
		return nil
	}
	return t.intent(it.SameAs)
}

func announced(state intent.State) bool { return state != intent.Ready && state != intent.Running }

func (t *tx) announce(it *Intent) {
	if announced(it.State) {
		t.emit(it.State.Event(), it.ID, it.Agent, Brief(t.view(it), maxEventResult))
	}
}
