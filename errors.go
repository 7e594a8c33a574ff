package semel

import (
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/semelhq/semel/classifier"
)

// Transient marks a tool's error: the call certainly had no effect, and may work
// later. It is tried again, within the tool's budget of attempts.
//
// A timeout or a broken connection is not transient, since the request may have
// arrived. Return those unmarked. Like the other marks, it gives nil for nil.
func Transient(err error) error { return markError(err, classifier.Transient, 0) }

// RetryAfter is [Transient], with no attempt to follow before wait has passed.
func RetryAfter(err error, wait time.Duration) error {
	return markError(err, classifier.Transient, max(wait, 0))
}

// Semantic marks a tool's error: the call certainly had no effect, and the same
// call never will. The intent fails, and its agent reads the error's text.
func Semantic(err error) error { return markError(err, classifier.Semantic, 0) }

// Fatal marks a tool's error: the call certainly had no effect, because the
// set-up is wrong. The intent is dead until an operator replays it.
func Fatal(err error) error { return markError(err, classifier.Fatal, 0) }

type markedError struct {
	err     error
	verdict classifier.Verdict
	wait    time.Duration
}

func (m markedError) Error() string { return m.err.Error() }
func (m markedError) Unwrap() error { return m.err }

func markError(err error, verdict classifier.Verdict, wait time.Duration) error {
	if err == nil {
		return nil
	}
	return markedError{err, verdict, wait}
}

// markOf finds the outermost mark. Joined errors have one only if they all agree,
// since a mark on one of them says nothing of what the others did.
func markOf(err error) (verdict classifier.Verdict, wait time.Duration) {
	switch e := err.(type) { //nolint:errorlint // this is the walk
	case markedError:
		return e.verdict, e.wait
	case interface{ Unwrap() error }:
		return markOf(e.Unwrap())
	case interface{ Unwrap() []error }:
		for i, part := range e.Unwrap() {
			v, w := markOf(part)
			if i > 0 && v != verdict {
				return classifier.Unknown, 0
			}
			verdict, wait = v, max(wait, w)
		}
	}
	return verdict, wait
}

// withoutURL makes a text about err fit to be stored and shown. Of each URL that net/http
// quotes only the host is kept, since a path or a query may hold a secret.
func withoutURL(text string, err error) string {
	switch failed := err.(type) { //nolint:errorlint // this is the walk
	case *url.Error:
		var host string
		if parsed, err := url.Parse(failed.URL); err == nil {
			host = parsed.Host
		}
		return withoutURL(strings.ReplaceAll(text, strconv.Quote(failed.URL), strconv.Quote(host)), failed.Err)
	case interface{ Unwrap() error }:
		return withoutURL(text, failed.Unwrap())
	case interface{ Unwrap() []error }:
		for _, part := range failed.Unwrap() {
			text = withoutURL(text, part)
		}
	}
	return text
}
