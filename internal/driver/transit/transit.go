// Package transit is what all that send an attempt share: the last check of its
// deadline, and the words for a connection that failed.
package transit

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"syscall"
	"time"
)

var (
	errTimeout = errors.New("the timeout ran out")
	errStopped = errors.New("the call was stopped")
)

// Passed asks the clocks and not a timer, which may not have fired yet in a
// process that was frozen. It asks the wall clock too, because the monotonic
// one stands still while a machine sleeps. A zero deadline is none.
func Passed(deadline time.Time) bool {
	if deadline.IsZero() {
		return false
	}
	now := time.Now()
	return !now.Before(deadline) || !now.Round(0).Before(deadline.Round(0))
}

// Over says why nothing more may be sent, or is nil.
func Over(ctx context.Context) error {
	deadline, _ := ctx.Deadline()
	switch {
	case Passed(deadline), errors.Is(ctx.Err(), context.DeadlineExceeded):
		return errTimeout
	case ctx.Err() != nil:
		return errStopped
	}
	return nil
}

// Cause says why a connection failed, in words that quote neither a URL nor what the
// server sent. It never judges whether anything was sent. Protocol is what the server should speak.
func Cause(ctx context.Context, err error, protocol string) string {
	var (
		dns         *net.DNSError
		certificate *tls.CertificateVerificationError
		record      tls.RecordHeaderError
		errno       syscall.Errno
		operation   *net.OpError
	)
	switch why := Over(ctx); {
	case why != nil:
		return why.Error()
	case errors.As(err, &dns):
		return "its name could not be resolved: " + dns.Err
	case errors.As(err, &certificate):
		return "its certificate was refused: " + certificate.Err.Error() + "; name its CA in tls.ca"
	case errors.As(err, &record):
		return "it does not speak TLS; check the URL's scheme and port"
	case errors.As(err, &errno):
		return errno.Error()
	case errors.As(err, &operation) && operation.Op == "remote error":
		return operation.Err.Error()
	case err == nil, errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return "the connection was closed"
	}
	return "the connection broke, or what came over it was not " + protocol
}
