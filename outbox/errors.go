package outbox

import (
	"errors"
	"time"
)

type undeliverableError struct{ error }

func (e undeliverableError) Unwrap() error { return e.error }

// Undeliverable marks a [Sender]'s error: no later try can work. The relay drops the message, and logs an error.
func Undeliverable(err error) error { return undeliverableError{err} }

func isUndeliverable(err error) bool {
	_, marked := errors.AsType[undeliverableError](err)
	return marked || errors.Is(err, errCannotFit)
}

type retryAfterError struct {
	error
	wait time.Duration
}

func (e retryAfterError) Unwrap() error { return e.error }

// RetryAfter marks a [Sender]'s error: the message's next try must not come before wait has passed.
func RetryAfter(err error, wait time.Duration) error { return retryAfterError{err, wait} }

func retryAfterOf(err error) time.Duration {
	marked, _ := errors.AsType[retryAfterError](err)
	return marked.wait
}
