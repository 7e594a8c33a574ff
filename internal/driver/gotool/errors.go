package gotool

import (
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/semelhq/semel/classifier"
)

type markedError struct {
	err     error
	verdict classifier.Verdict
	wait    time.Duration
}

func (m markedError) Error() string { return m.err.Error() }
func (m markedError) Unwrap() error { return m.err }

// Mark attaches a verdict to a tool's error, with the least wait before the next attempt.
func Mark(err error, verdict classifier.Verdict, wait time.Duration) error {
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

// panicAsError keeps only the type of a panic's value, which may hold a secret.
func panicAsError(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("the tool's own code panicked with a %T", cause)
	}
}
