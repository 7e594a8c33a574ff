package semel

import (
	"time"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/internal/driver/gotool"
)

// Transient marks a tool's error: the call certainly had no effect, and may work
// later. It is tried again, within the tool's budget of attempts.
//
// A timeout or a broken connection is not transient, since the request may have
// arrived. Return those unmarked. Like the other marks, it gives nil for nil.
func Transient(err error) error { return gotool.Mark(err, classifier.Transient, 0) }

// RetryAfter is [Transient], with no attempt to follow before wait has passed.
func RetryAfter(err error, wait time.Duration) error {
	return gotool.Mark(err, classifier.Transient, max(wait, 0))
}

// Semantic marks a tool's error: the call certainly had no effect, and the same
// call never will. The intent fails, and its agent reads the error's text.
func Semantic(err error) error { return gotool.Mark(err, classifier.Semantic, 0) }

// Fatal marks a tool's error: the call certainly had no effect, because the
// set-up is wrong. The intent is dead until an operator replays it.
func Fatal(err error) error { return gotool.Mark(err, classifier.Fatal, 0) }
