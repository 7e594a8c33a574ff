// Package rules holds every state change. Each is a pure step: a snapshot, a
// command, the time and a seed go in, and a commit comes out. Nothing here reads
// a clock, a database or a network, so tests and the simulator run the very
// steps that executors do.
//
// A command records new facts about an intent, and ends it if they settle it. It
// then calls advance (in advance.go), which works out all that follows: the state,
// the timers, and whether a call begins. Every attempt first passes the gate (in gate.go).
package rules

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"time"

	"github.com/semelhq/semel/classifier"
	"github.com/semelhq/semel/internal/core/catalog"
	"github.com/semelhq/semel/internal/core/record"
)

// A Command asks for one change.
type Command interface {
	// Keys is what the step will probably read. A key that it leaves out costs a second batch, and no more.
	Keys(*catalog.Catalog) []record.Key
	step(*tx) error
}

// A Request asks for one change, and has an answer of type A. [Ask] makes a command of it.
type Request[A any] interface {
	Keys(*catalog.Catalog) []record.Key
	answer(*tx) (A, error)
}

// Asked is the command that carries out a request.
type Asked[A any] struct {
	Request[A]
	// Answer may be read only once the command has committed without an error.
	Answer A
}

// Ask returns a command that carries out a request, and keeps its answer.
func Ask[A any](request Request[A]) *Asked[A] { return &Asked[A]{Request: request} }

func (a *Asked[A]) step(t *tx) (err error) {
	a.Answer, err = a.answer(t)
	return err
}

// An Input is a command as an executor submits it.
type Input struct {
	Command Command
	// Slot names the tool for which the executor holds a free slot. With no slot, the step begins no call.
	Slot string
	// Catalog, if set, is that of the worker or guard whose command it is. It stands in for the executor's.
	Catalog *catalog.Catalog
	// Skew is how far the step's time, which is the database's, is ahead of the executor's clock. The ledger sets it.
	Skew time.Duration
	// Evaluations, if set, outlasts the step, so that no tool's function runs twice for the command.
	Evaluations *Evaluations
	// MayEvaluate, if set, is asked before a tool's function runs for an agent's intent. If it says no, the step gives up and lacks no key.
	MayEvaluate func(agent string) bool
}

// EvaluateAhead runs the tools' functions that the step is known to need. It takes no lock, and follows [Input.Keys].
func (in Input) EvaluateAhead(cat *catalog.Catalog) {
	if command, ok := in.Command.(earlyEvaluator); ok {
		command.evaluateAhead(&tx{catalog: cmp.Or(in.Catalog, cat), evaluations: in.Evaluations})
	}
}

// Keys is what the step will probably read.
func (in Input) Keys(cat *catalog.Catalog) []record.Key {
	cat = cmp.Or(in.Catalog, cat)
	return slices.Concat(in.Command.Keys(cat), beginKeys(cat, in.Slot), unmarkedImportKeys(cat, in.Slot))
}

// An Outcome is what a step came to. Only one with neither Needs nor Err has changed anything.
type Outcome struct {
	// Needs are keys to load before the command is stepped again.
	Needs []record.Key
	// Err is why nothing changed: an [*access.Refusal], or a fault.
	Err error

	record.Commit
	// Events, and a dead letter for each intent in Died, must join the commit as messages.
	Events []Event
	Died   []*record.Intent
	// Job is the call that the step has begun in its slot, if any.
	Job *Job

	// linesRead are the keys of the lines that the step has read, whether or not it gave up.
	linesRead []record.Key
}

// An Event is news for agents and operators.
type Event struct {
	Type, Subject string
	// Agent is whose news it is, if anyone's.
	Agent string
	At    time.Time
	Data  any
	// Trace is that of the intent or plan concerned, if it has one.
	Trace string
}

// Step works out what a command changes. It leaves the snapshot as it was.
func Step(cat *catalog.Catalog, snap *record.Snapshot, in Input, now time.Time, seed uint64) (out *Outcome) {
	t := &tx{catalog: cmp.Or(in.Catalog, cat), snap: snap, now: now, skew: significantSkew(in.Skew), slot: in.Slot, random: *rand.NewPCG(seed, uint64(now.UnixMicro()))}
	t.evaluations, t.mayEvaluate = in.Evaluations, in.MayEvaluate
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case missingKeys:
			out = &Outcome{Needs: cause, linesRead: t.out.linesRead}
		case runtime.Error:
			out = &Outcome{Err: fmt.Errorf("%T panicked: %w", in.Command, cause)}
		default:
			// A tool's own functions run in a step, and must not take the batch down. What they panic with may hold a secret.
			out = &Outcome{Err: fmt.Errorf("%T panicked with a %T", in.Command, cause)}
		}
	}()
	if err := in.Command.step(t); err != nil {
		return &Outcome{Err: err}
	}
	t.finish()
	return &t.out
}

// skewTolerance is how far two clocks may differ and still count as agreeing. Reading them takes a
// round trip, so they never agree exactly, and an attempt stores nothing more while they count as agreeing.
const skewTolerance = 100 * time.Millisecond

func significantSkew(skew time.Duration) classifier.Skew {
	if skew.Abs() <= skewTolerance {
		return 0
	}
	return classifier.Skew(skew)
}

// missingKeys is the panic by which a step gives up when something has not been
// loaded. It never leaves Step, and spares every rule from passing that up by hand.
type missingKeys []record.Key
