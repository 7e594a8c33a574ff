package rules

import (
	"slices"
	"time"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/catalog"
	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/internal/core/view"
	"github.com/semelhq/semel/tool"
)

// flow reads a tool's flow with no lock, so another executor may be changing it.
func (t *tx) flow(name string) *record.Flow {
	if f := t.out.Flows.Get(name); f != nil {
		return f
	}
	t.need(record.FlowKey.Of(name))
	if f := t.snap.Flows.Get(name); f != nil {
		return f
	}
	return &record.Flow{Tool: name}
}

// editFlow returns the next version of a flow. A batch loads its keys only after
// it has all its locks, so what the step has read of the flow so far was read under this lock.
func (t *tx) editFlow(name string) *record.Flow {
	t.need(record.FlowLockKey.Of(name))
	if t.out.Flows.Get(name) == nil {
		next := t.flow(name).Clone()
		next.Version++
		t.out.Flows.Put(next)
	}
	return t.out.Flows.Get(name)
}

// beginKeys is what beginning a call of this tool reads.
func beginKeys(cat *catalog.Catalog, name string) []record.Key {
	local := cat.Tool(name)
	if local == nil {
		return nil
	}
	return flowKeys(local, local.Policy.Limits != tool.Limits{})
}

// flowKeys reads a tool's flow, and may lock the one that counts its calls.
func flowKeys(local *tool.Tool, counts bool) []record.Key {
	counted := record.LimitsFlow(local.Name, local.Policy.Limits)
	switch {
	case !counts:
		return []record.Key{record.FlowKey.Of(local.Name)}
	case counted == local.Name:
		return []record.Key{record.FlowLockKey.Of(counted)}
	}
	return []record.Key{record.FlowKey.Of(local.Name), record.FlowLockKey.Of(counted)}
}

// allowance is what the step may begin for a tool. Without the tool, or a slot for it, that is nothing.
func (t *tx) allowance(s spec) record.Allowance {
	if s.localTool == nil || t.slot != s.Name {
		return record.Allowance{}
	}
	return t.flow(s.Name).Allowance(t.flow(record.LimitsFlow(s.Name, s.Limits)), s.Limits, t.now)
}

// canLookUpNow reports whether the step has a slot, and the tool's limits allow a call.
func (t *tx) canLookUpNow(s spec) bool { return t.allowance(s).Calls > 0 }

// canAttemptNow reports whether, besides, the tool is not stopped, or a probe is due.
func (t *tx) canAttemptNow(s spec) bool {
	allowed := t.allowance(s)
	return allowed.Calls > 0 && (!allowed.Stopped || allowed.Probe)
}

// countsTowardBreaker reports whether a reply helps to open the breaker. Any other closes it.
func countsTowardBreaker(reply tool.Reply) bool {
	v := reply.Verdict
	return v == classifier.Transient || v == classifier.Fatal || v == classifier.Unknown && !reply.ToolError
}

// recordProbe records that an intent's new attempt is the probe, if the breaker is open.
func (t *tx) recordProbe(it *record.Intent, deadline time.Time) {
	if t.flow(it.Tool).Outage == nil {
		return
	}
	outage := t.editFlow(it.Tool).Outage
	outage.Probing = deadline
	outage.Agent = it.Agent
	outage.Probes++
	it.Questioned = true // It was in question while it waited on the stopped tool.
	t.note(it.ID, record.Note{Kind: record.NoteProbe, Attempt: len(it.Attempts)})
}

// forgetProbe lets another probe begin at once, if this job was the probe and was never sent.
func (t *tx) forgetProbe(job *Job) {
	if outage := t.flow(job.Tool.Name).Outage; outage != nil && outage.Probing.Equal(job.Deadline) {
		t.editFlow(job.Tool.Name).Outage.Probing = time.Time{}
	}
}

// updateBreaker lets the breaker count a reply that came in time.
func (t *tx) updateBreaker(job *Job, reply tool.Reply) {
	name, breaker := job.Tool.Name, job.Tool.Policy.Breaker
	switch f := t.flow(name); {
	case !countsTowardBreaker(reply) || breaker.After == 0:
		t.closeBreaker(name)
	case f.Outage != nil && f.Outage.Probing.Equal(job.Deadline):
		t.recordFailedProbe(t.editFlow(name), job.Tool.Policy)
	case f.Outage == nil && !slices.Contains(f.Failing, job.Call.ID):
		f = t.editFlow(name)
		f.Failing = append(f.Failing, job.Call.ID)
		if len(f.Failing) >= breaker.After {
			t.openBreaker(f, breaker)
		}
	}
}

func (t *tx) recordFailedProbe(f *record.Flow, policy tool.Policy) {
	outage := f.Outage
	outage.Gap = max(min(2*outage.Gap, catalog.MaxProbeGap), policy.Breaker.Probe)
	outage.Probing = time.Time{}
	outage.ProbeAt = t.now.Add(outage.Gap)
	// A resume may have closed the owner's case, and it did not help.
	t.scheduleReview(f, policy.Owner)
}

func (t *tx) openBreaker(f *record.Flow, breaker tool.Breaker) {
	wasStopped := f.Stopped()
	f.Failing = nil
	f.Outage = &record.Outage{ProbeAt: t.now.Add(breaker.Probe), Gap: breaker.Probe}
	if !wasStopped {
		t.recordStopped(f)
	}
}

func (t *tx) closeBreaker(name string) {
	if f := t.flow(name); f.Outage == nil && len(f.Failing) == 0 {
		return
	}
	f := t.editFlow(name)
	wasOpen := f.Outage != nil
	f.Failing, f.Outage = nil, nil
	if wasOpen && !f.Stopped() {
		t.recordStarted(f)
	}
}

// probeNow makes a probe due, for when a person has reason to think that the provider is back.
func (t *tx) probeNow(name string) {
	if outage := t.flow(name).Outage; outage != nil && (outage.Gap > 0 || outage.ProbeAt.After(t.now)) {
		outage = t.editFlow(name).Outage
		outage.ProbeAt = t.now
		outage.Gap = 0
	}
}

func stoppedTopic(tool string) string { return "stopped " + tool }

// stopKeys is what stopping or starting a tool reads.
func stopKeys(cat *catalog.Catalog, name string) []record.Key {
	return append(toolKeys(cat, name), record.FlowLockKey.Of(name), record.TopicKey.Of(stoppedTopic(name)))
}

// recordStopped announces that a tool's intents now wait.
func (t *tx) recordStopped(f *record.Flow) {
	if f.Since.IsZero() {
		f.Since = t.now
	}
	t.scheduleReview(f, t.spec(f.Tool).Owner)
	t.emit(intent.EventToolPaused, f.Tool, "", view.ToolStatus(f))
}

// scheduleReview sets the time at which a stopped tool's owner gets a case, unless one is open or coming.
func (t *tx) scheduleReview(f *record.Flow, owner tool.Owner) {
	if f.ReviewAt.IsZero() && !isOpen(t.caseOnTopic(stoppedTopic(f.Tool))) {
		f.ReviewAt = t.now.Add(owner.ReviewWithin)
	}
}

// recordStarted announces that a tool's intents go on.
func (t *tx) recordStarted(f *record.Flow) {
	f.Since = time.Time{}
	t.endReview(f, intent.Closing{Note: "the provider works again"})
	t.emit(intent.EventToolResumed, f.Tool, "", view.ToolStatus(f))
}

func (t *tx) endReview(f *record.Flow, closing intent.Closing) {
	f.ReviewAt = time.Time{}
	if c := t.caseOnTopic(stoppedTopic(f.Tool)); isOpen(c) {
		t.closeCase(*c, closing)
	}
}
