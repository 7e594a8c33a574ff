package rules

import (
	"bytes"
	"encoding/json"
	"runtime"
	"sync/atomic"

	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/tool"
)

// Evaluations keeps what tools' functions have answered for one command: schemas, expressions, and whatever
// a Go tool brings. They are all that a step runs whose cost the rules do not choose, so a step runs them
// only through [evaluate]. They can then be run before any lock is taken, or left to finish after it is let go.
// The zero value is ready for use.
type Evaluations struct {
	answers []evaluation
	// state says whether a step is within an evaluation, and agent whose intent that is about.
	state atomic.Int32
	agent string
}

const (
	notEvaluating = iota
	evaluating
	abandoned
)

// A question is all that an evaluation depends on.
type question struct {
	// function names what is asked, and owner is the tool, rule or catalog that it belongs to.
	function string
	owner    any
	call     intent.Call
	result   json.RawMessage
	// version is the intent's, if more of it is read than its call.
	version int
}

type evaluation struct {
	question
	value    any
	err      error
	panicked any
}

func (q *question) equals(other *question) bool {
	call := q.call
	call.Args = other.call.Args // Arguments that were loaded again are equal, but not the same.
	return q.function == other.function && q.owner == other.owner && q.version == other.version && call == other.call &&
		bytes.Equal(q.call.Args.Raw(), other.call.Args.Raw()) && bytes.Equal(q.result, other.result)
}

func (e *Evaluations) find(q *question) *evaluation {
	for i := range e.answers {
		if e.answers[i].equals(q) {
			return &e.answers[i]
		}
	}
	return nil
}

// Abandon takes the command from a step that is within an evaluation, and says whose intent that is about. It
// reports false if the step is in none. The step's goroutine keeps the answer when that comes, and then exits
// without reading the snapshot again. The command may be stepped anew only after that.
func (e *Evaluations) Abandon() (agent string, ok bool) {
	if !e.state.CompareAndSwap(evaluating, abandoned) {
		return "", false
	}
	return e.agent, true
}

// evaluate gives the answer to a question, and runs the function only if the command has none yet.
func evaluate[T any](t *tx, q question, function func() (T, error)) (T, error) {
	e := t.evaluations
	if e == nil {
		return function()
	}
	answer := e.find(&q)
	if answer == nil {
		if t.mayEvaluate != nil && !t.mayEvaluate(q.call.Agent) {
			panic(missingKeys{})
		}
		answer = e.run(q, func() (any, error) { return function() })
	}
	if answer.panicked != nil {
		panic(answer.panicked)
	}
	value, _ := answer.value.(T) // A nil interface gives the zero value.
	return value, answer.err
}

func evaluateCall[T any](t *tx, name string, owner any, function func(intent.Call) (T, error), call intent.Call) (T, error) {
	return evaluate(t, question{function: name, owner: owner, call: call}, func() (T, error) { return function(call) })
}

func evaluateUndo[T any](t *tx, name string, owner *tool.Undo, function func(intent.Call, json.RawMessage) (T, error), call intent.Call, result json.RawMessage) (T, error) {
	return evaluate(t, question{function: name, owner: owner, call: call, result: result}, func() (T, error) { return function(call, result) })
}

func (e *Evaluations) run(q question, function func() (any, error)) *evaluation {
	answer := evaluation{question: q}
	e.agent = q.call.Agent
	e.state.Store(evaluating)
	func() {
		defer func() { answer.panicked = recover() }()
		answer.value, answer.err = function()
	}()
	if e.answers == nil {
		e.answers = make([]evaluation, 0, 2)
	}
	e.answers = append(e.answers, answer)
	if e.state.Swap(notEvaluating) == abandoned {
		runtime.Goexit()
	}
	return &e.answers[len(e.answers)-1]
}

// An earlyEvaluator is a command that knows some of its step's evaluations beforehand.
type earlyEvaluator interface{ evaluateAhead(*tx) }

func (a *Asked[A]) evaluateAhead(t *tx) {
	if request, ok := a.Request.(earlyEvaluator); ok {
		request.evaluateAhead(t)
	}
}
