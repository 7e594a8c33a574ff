package executor

import (
	"context"
	"testing"
	"time"
	"unsafe"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/internal/core/rules"
	"github.com/semelhq/semel/tool"
)

// A heedless request makes its effect whatever the time, as a Go function may.
type heedless struct{ effects int }

func (*heedless) Digest() classifier.Digest { return classifier.Digest{} }

func (h *heedless) Send(context.Context) tool.Reply {
	h.effects++
	return tool.Reply{Verdict: classifier.Succeeded}
}

// sleptThrough is a deadline as a machine finds it on waking: an hour past by
// the wall clock, and an hour ahead by the monotonic one. Package time makes no such value.
func sleptThrough(t *testing.T) time.Time {
	t.Helper()
	deadline := time.Now().Add(-time.Hour)
	(*struct {
		wall      uint64
		monotonic time.Duration
	})(unsafe.Pointer(&deadline)).monotonic += 2 * time.Hour
	if time.Until(deadline) <= 0 || time.Until(deadline.Round(0)) >= 0 {
		t.Fatal("time.Time has another layout; find its monotonic reading again")
	}
	return deadline
}

func TestNoCallBeginsPastItsDeadline(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name     string
		deadline time.Time
		effects  int
	}{
		{"in time", time.Now().Add(time.Hour), 1},
		{"after a slow commit", time.Now().Add(20 * time.Second), 0},
		{"after the process was frozen", time.Now().Add(-time.Hour), 0},
		{"after the machine slept", sleptThrough(t), 0},
	} {
		request := &heedless{}
		reply, ownTrouble := new(Executor).send(t.Context(), &rules.Job{Tool: tool.New("pay", nil), Request: request}, c.deadline)
		if request.effects != c.effects || reply.NotSent != (c.effects == 0) || ownTrouble != reply.NotSent {
			t.Errorf("%s: %d effects and the reply %+v, want %d effects", c.name, request.effects, reply, c.effects)
		}
	}
}

func TestHowMuchOfItsTimeoutACommitMayTake(t *testing.T) {
	t.Parallel()
	for timeout, most := range map[time.Duration]time.Duration{
		30 * time.Second: 3 * time.Second, time.Second: minCommitShare, 100 * time.Millisecond: 50 * time.Millisecond,
	} {
		if leavesTooLittle(timeout-most, timeout) || !leavesTooLittle(timeout-most-1, timeout) {
			t.Errorf("of %s a commit may not take exactly %s", timeout, most)
		}
	}
}
