// Package view turns records into what Semel says about them: views, advice for
// agents, explanations, and the words of history that every door shows.
package view

import (
	"slices"
	"strings"
	"time"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/record"
)

// These bound what an event carries, so that it fits a NATS message however it is escaped.
const (
	MaxEventResult = 256 << 10
	MaxEventReason = 2 << 10
)

// Intent is what Semel says about an intent. twin is a duplicate's, or nil if that has been pruned.
func Intent(it, twin *record.Intent) *intent.View {
	v := &intent.View{
		ID: it.ID, Agent: it.Agent, Tool: it.Tool, Run: it.Run, Reason: it.Reason,
		RepeatOf: it.RepeatOf, NotBefore: it.NotBefore, ExpiresAt: it.ExpiresAt, About: it.About,
		State: it.State, Attempts: len(it.Attempts), Error: it.Error, SameAs: it.SameAs, Canceled: it.Canceled, Contradicted: it.Contradicted,
		Version: it.Version, CreatedAt: it.Created, UpdatedAt: it.Updated,
	}
	if it.Args != nil {
		v.Args = it.Args.Raw()
	}
	v.Approvers, v.SucceededAt = approvers(it.PresentApprovals()), it.SucceededAt()
	if len(it.Cases) > 0 {
		v.Case = &it.Cases[0].CaseRef
	}
	shown := it
	if it.State == intent.Duplicate {
		v.Differs = differs(it, twin)
		v.Next, v.Advice = adviseDuplicate(it, twin, v.Differs)
		v.Contradicted = it.Contradicted || twin != nil && twin.Contradicted
		if twin != nil && twin.Agent == it.Agent { // Another agent's result is never shown.
			shown = twin
		}
	} else {
		v.Next, v.Advice = advise(it)
	}
	if it.Amendment != nil {
		v.Advice = mentionAmendment(it) + v.Advice
		v.Amended = it.Amendment.Differs
		if it.State != intent.Duplicate {
			v.Differs = v.Amended
		}
	}
	v.Result, v.ResultTruncated, v.Reference = shown.Result, shown.Truncated, shown.Reference
	if shown.State == intent.Unknown {
		v.ProviderMessage = shown.LastProviderMessage
	}
	v.Undone = shown.Undo == record.UndoDone
	noteErasure(v, it, shown)
	return v
}

func approvers(approvals []intent.Approval) (names []string) {
	for _, approval := range approvals {
		if !slices.Contains(names, approval.By) {
			names = append(names, approval.By)
		}
	}
	return names
}

// differs names the arguments in which a duplicate asks for something else than its twin.
func differs(it, twin *record.Intent) []string {
	switch {
	case twin == nil:
		return it.Differs
	case twin.Amendment != nil && it.AwaitedUpdate > 0: // The twin may have changed since they were compared.
	case it.Compared || it.CallFingerprint() == twin.CallFingerprint():
		return it.Differs
	}
	return record.BoundNames(record.DifferingArgs(it, twin)) // The first release did not compare its duplicates either.
}

// Brief is a view without its arguments, and without a result of more than this many bytes.
func Brief(v *intent.View, maxResult int) *intent.View {
	brief := *v
	brief.Args, brief.About, brief.SucceededAt = nil, nil, time.Time{}
	brief.Reason = Clip(v.Reason, MaxEventReason)
	if len(v.Result) > maxResult {
		brief.Result, brief.ResultOmitted = nil, true
	}
	return &brief
}

// ToolStatus is what Semel says about a tool's flow.
func ToolStatus(f *record.Flow) *intent.ToolStatus {
	s := &intent.ToolStatus{Tool: f.Tool, Paused: f.Stopped(), Since: f.Since}
	if f.Pause != nil {
		s.PausedBy, s.Note = f.Pause.By, f.Pause.Note
	}
	if f.Outage != nil {
		s.BreakerOpen, s.ProbeAt = true, f.Outage.NextProbe()
	}
	return s
}

// Clip cuts a text to at most this many bytes, and leaves it valid UTF-8.
func Clip(text string, most int) string {
	if len(text) > most {
		text = strings.ToValidUTF8(text[:most], "") + "…"
	}
	return strings.ToValidUTF8(text, "\ufffd")
}

// Stamp writes a time as every message does.
func Stamp(at time.Time) string { return at.UTC().Format(time.RFC3339) }
