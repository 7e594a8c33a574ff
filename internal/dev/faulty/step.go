package faulty

import (
	"net/http"
	"time"
)

// A Step is what becomes of one request. The zero Step is a normal success.
// The fields combine: Step{CommitDelay: d, Status: 504} is a gateway that
// gives up at once on a request that commits later.
type Step struct {
	// NoEffect keeps the request from the books, and from the idempotency keys.
	NoEffect bool
	// CommitDelay and CommitGate hold the effect back until the delay has passed
	// and the gate is closed, even if the client has gone. A normal answer waits
	// for the effect; Drop and Status do not.
	CommitDelay time.Duration
	CommitGate  <-chan struct{}

	// Hang holds the answer back until ReplyGate is closed. With no gate, the
	// request is held until the client goes.
	Hang      bool
	ReplyGate <-chan struct{}
	// Drop cuts the connection in place of an answer.
	Drop bool
	// Status, unless 0, is answered with Body in place of the true answer.
	Status int
	Body   string
	// Header is added to the answer.
	Header http.Header
}

var (
	// Succeed makes the effect and says so.
	Succeed = Step{}
	// LoseReply makes the effect, then cuts the connection.
	LoseReply = Step{Drop: true}
	// LoseRequest cuts the connection, and makes no effect.
	LoseRequest = Step{NoEffect: true, Drop: true}
	// HangAfter makes the effect, then says nothing until the client goes.
	HangAfter = Step{Hang: true}
	// HangBefore makes no effect, and says nothing until the client goes.
	HangBefore = Step{NoEffect: true, Hang: true}
)

// HangUntil makes the effect at once, and answers when gate is closed.
func HangUntil(gate <-chan struct{}) Step { return Step{Hang: true, ReplyGate: gate} }

// CommitLate makes the effect after delay, even if the client has gone.
func CommitLate(delay time.Duration) Step { return Step{CommitDelay: delay} }

// Refuse answers with status and a JSON error, and makes no effect.
func Refuse(status int) Step {
	return RefuseWith(status, problem("refused", http.StatusText(status)), nil)
}

// RefuseWith answers with status, body and header, and makes no effect.
func RefuseWith(status int, body string, header http.Header) Step {
	return Step{NoEffect: true, Status: status, Body: body, Header: header}
}

// AnswerAfter makes the effect, then answers with status and body.
func AnswerAfter(status int, body string) Step { return Step{Status: status, Body: body} }

func (s Step) commitsLate() bool { return s.CommitDelay > 0 || s.CommitGate != nil }
