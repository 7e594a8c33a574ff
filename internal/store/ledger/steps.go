package ledger

import (
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/internal/core/rules"
)

// A batch looks at its steps every evaluateFor. It goes on without an evaluation whose step it has seen twice.
const evaluateFor = 25 * time.Millisecond

// tickFor is how long a batch may have computed and still begin a tick. Many steps that are each a little slow would hold up every caller.
const tickFor = 100 * time.Millisecond

// A stepper runs the steps of a batch. One goroutine has it at a time, and loses it if its evaluation is abandoned.
type stepper struct {
	*batch
	began    time.Time
	size     int
	reserved rules.Reservations
	held     heldLines
	// current is the request whose step is under way.
	current atomic.Pointer[request]
	// finished is closed after the last step.
	finished chan struct{}
}

// step is the second stage. It runs the rules for each command in turn, and merges their commits. It stops
// early if the batch has taken too long or grown too large. A command whose evaluation is slow is set aside until that has ended.
func (b *batch) step() {
	s := &stepper{batch: b, began: time.Now(), finished: make(chan struct{})}
	go s.stepTheRest()
	looks := time.NewTicker(evaluateFor)
	defer looks.Stop()
	var seen *request
	for {
		select {
		case <-s.finished:
			return
		case <-looks.C:
		}
		r := s.current.Load()
		if r != nil && r == seen && b.ledger.queue.abandonEvaluation(r) {
			s.add(s.reserved.Step(r.input.Command, r.keys, onlyWaits))
			go s.stepTheRest()
		}
		seen = r
	}
}

func onlyWaits() *rules.Outcome { return &rules.Outcome{Needs: []record.Key{}} }

func (s *stepper) stepTheRest() {
	var stepping *request
	defer func() {
		if stepping != nil { // The goroutine is exiting from an evaluation that was abandoned.
			s.ledger.queue.endEvaluation(stepping)
		}
	}()
	mayEvaluate := func(agent string) bool { return s.ledger.queue.mayEvaluate(stepping, agent) }
	for i := len(s.outcomes); i < len(s.requests); i++ {
		if took := time.Since(s.began); i > 0 && (took > stepFor || took > tickFor && s.requests[i].isTick() || s.size >= maxBytes) {
			break
		}
		stepping = s.requests[i]
		s.add(s.reserved.Step(stepping.input.Command, stepping.keys, func() *rules.Outcome {
			// Each step gets its own microsecond, so that times order what a batch admits.
			return s.stepOne(stepping, s.now.Add(time.Duration(i)*time.Microsecond), mayEvaluate)
		}))
	}
	stepping = nil
	close(s.finished)
}

func (s *stepper) stepOne(r *request, now time.Time, mayEvaluate func(agent string) bool) *rules.Outcome {
	if r.evaluating.Load() || s.held.blocks(r) { // An earlier try of this batch has set it aside, or it is behind one that is.
		return onlyWaits()
	}
	s.current.Store(r)
	began := time.Now()
	defer func() { r.stepped += time.Since(began) }()
	input := r.input
	input.Skew, input.MayEvaluate = s.clock.Skew(), mayEvaluate
	out := rules.Step(s.catalog, s.snap, input, now, rand.Uint64())
	messages, err := s.ledger.config.Messages(s.catalog, out)
	if err != nil {
		return &rules.Outcome{Err: err}
	}
	out.Messages = messages
	return out
}

func (s *stepper) add(out *rules.Outcome) {
	s.current.Store(nil)
	if r := s.requests[len(s.outcomes)]; r.orderedTool != "" && out.Needs != nil && len(out.Needs) == 0 && !r.namesLine() {
		s.held.add(r)
	}
	s.snap.Apply(&out.Commit)
	s.commit.Merge(&out.Commit)
	s.outcomes = append(s.outcomes, out)
	s.size += out.SizeInBytes()
}
