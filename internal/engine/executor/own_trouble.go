package executor

import (
	"errors"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/internal/core/rules"
	"github.com/semelhq/semel/tool"
)

// A commit may take a tenth of its attempt's timeout, or minCommitShare if that is more, but never over half.
const minCommitShare = 250 * time.Millisecond

// tooLate is the reply to an attempt that was not made, because it could have ended in a doubt that its whole timeout would have spared.
var tooLate = tool.Reply{Verdict: classifier.Transient, NotSent: true, Detail: "not sent: Semel's own commit left it too little of its timeout"}

// leavesTooLittle reports whether so much time is too little to begin an attempt with.
func leavesTooLittle(left, timeout time.Duration) bool {
	return timeout-left > min(max(timeout/10, minCommitShare), timeout/2)
}

// isTooLate reports whether an attempt must not begin. It asks the wall clock too, because the monotonic one stands still while a machine sleeps.
func isTooLate(job *rules.Job, deadline time.Time) bool {
	left := min(time.Until(deadline), time.Until(deadline.Round(0)))
	return job.Request != nil && leavesTooLittle(left, job.Tool.Contract.Timeout)
}

// withinTimeout holds a job to its tool's timeout. Its deadline is later if it allows for a slow commit.
func withinTimeout(job *rules.Job, deadline time.Time) time.Time {
	if timeout := time.Now().Add(job.Tool.Contract.Timeout); timeout.Before(deadline) {
		return timeout
	}
	return deadline
}

// lackedDescriptors reports whether an attempt was not sent because this process could open no socket, pipe or file.
// Drivers give only words, and a resolver hides the cause even from those, so it also tries to open one.
func lackedDescriptors(reply tool.Reply) bool {
	if !reply.NotSent || reply.Status != 0 || reply.Verdict != classifier.Transient && reply.Verdict != classifier.Fatal {
		return false
	}
	if strings.Contains(reply.Detail, syscall.EMFILE.Error()) {
		return true
	}
	file, err := os.Open(os.DevNull)
	if err == nil {
		_ = file.Close() // Nothing was written.
	}
	return errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE)
}
