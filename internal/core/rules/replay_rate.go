package rules

import "github.com/semelhq/semel/internal/core/record"

// keepReplayRate puts off a replayed or recovered intent whose first call could begin
// now, but would come too soon after another's. It then holds up no other intent.
func (t *tx) keepReplayRate(it *record.Intent, s spec) {
	if it.ReplayGap == 0 || !t.due(it.ResumeAt) || it.Behind || !t.canLookUpNow(s) {
		return
	}
	counted := record.LimitsFlow(s.Name, s.Limits)
	if t.flow(counted).Replays.Allows(it.ReplayGap, it.ResumeAt, t.now) {
		return
	}
	it.ResumeAt = t.editFlow(counted).Replays.LaterTurn(it.ReplayGap, t.now)
	if !it.Asked.At.IsZero() {
		it.Asked.At = record.Latest(it.Asked.At, it.ResumeAt)
	}
}

// countReplayedCall counts a job against the rate of its intent's replay or recovery, if that still holds.
func (t *tx) countReplayedCall(it *record.Intent, job *Job) {
	if it.ReplayGap == 0 {
		return
	}
	t.editFlow(record.LimitsFlow(it.Tool, job.Tool.Policy.Limits)).Replays.TakeTurn(it.ReplayGap, t.now)
	// Lookups go on while a tool is stopped. The attempts that they warrant must not all begin when it is resumed.
	if job.Request != nil || !t.flow(it.Tool).Stopped() {
		it.ReplayGap = 0
	}
}

// forgetPutOff keeps a new replay from queueing behind the intents of an old one, which may be gone.
func (t *tx) forgetPutOff(it *record.Intent) {
	if it.ReplayGap == 0 {
		return
	}
	counted := record.LimitsFlow(it.Tool, t.spec(it.Tool).Limits)
	if !t.flow(counted).Replays.PutOffUntil(it.ReplayGap).IsZero() {
		t.editFlow(counted).Replays.ForgetPutOff(it.ReplayGap)
	}
}
