package seeded

import (
	"slices"
	"time"

	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/internal/core/rules"
	"github.com/semelhq/semel/internal/core/schedule"
)

// offerEvery is as seldom as an executor can offer its tools, and keep well clear of their being abandoned.
const offerEvery = record.AbandonedAfter / 3

// An executor is one process. All that it remembers is its jobs, and whose turn it is.
type executor struct {
	name  string
	tools []string
	slots int

	*setup
	up    bool
	busy  int
	turns schedule.Turns
	// life counts its crashes. Whatever began in an earlier life is gone.
	life int
}

// An errand is a command on its way to a commit.
type errand struct {
	// about is the intent or plan concerned, and tool that for which the command could use a slot.
	about, tool string
	command     rules.Command
	// landed hears of the commit, even if its executor never does.
	landed func(*rules.Outcome)
	// insistent says that its sender tries another executor when it gets no answer.
	insistent bool
}

func plain(about string, command rules.Command) errand {
	return errand{about: about, command: command}
}

// start starts an executor with the present configuration. If it was up, its jobs still finish under the old one.
func (w *world) start(e *executor) {
	e.up, e.setup = true, w.setupFor(e.tools)
	w.apply(e, e.setup, []errand{plain("", rules.Offer{})})
}

func (w *world) keepOffering() {
	w.After(offerEvery, func() {
		for _, e := range w.fleet {
			if e.up && len(e.ToolNames()) > 0 {
				w.apply(e, e.setup, []errand{plain("", rules.Offer{})})
			}
		}
		w.keepOffering()
	})
}

func (w *world) crash(e *executor) {
	if !e.up {
		return
	}
	e.up, e.busy = false, 0
	e.life++
	w.tally.add("faults", "crash")
	w.say("", "%s crashes", e.name)
	w.restart(e)
}

func (w *world) restart(e *executor) {
	w.After(w.between(time.Second, 12*time.Second), func() {
		if w.Elapsed() < w.outageEnds {
			w.restart(e)
		} else {
			w.start(e)
		}
	})
}

func (w *world) allDown() bool {
	return !slices.ContainsFunc(w.fleet, func(e *executor) bool { return e.up })
}

// queuedAt is now if a message that is sent now must wait in a queue, and otherwise 0.
func (w *world) queuedAt() time.Duration {
	if w.allDown() {
		return w.Elapsed()
	}
	return 0
}

// anyUp draws an executor that is up, or gives nil.
func (w *world) anyUp() *executor {
	first := w.IntN(len(w.fleet))
	for i := range w.fleet {
		if e := w.fleet[(first+i)%len(w.fleet)]; e.up {
			return e
		}
	}
	return nil
}

// send is how agents and operators reach the fleet. They try until they have an answer.
func (w *world) send(errands ...errand) {
	for i := range errands {
		errands[i].insistent = true
	}
	if e := w.anyUp(); e != nil {
		w.commit(e, e.setup, errands)
	} else {
		w.resend(errands)
	}
}

func (w *world) resend(errands []errand) {
	if errands[0].insistent {
		w.After(w.between(time.Second, 5*time.Second), func() { w.send(errands...) })
	}
}

// commit has an executor commit a batch. In a storm the answer to COMMIT may be
// lost, whether or not it took effect. The executor then reads back, or dies.
func (w *world) commit(e *executor, s *setup, errands []errand) {
	if !w.stormy || w.IntN(1000) >= w.climate.doubtfulCommits {
		for _, j := range w.apply(e, s, errands) {
			w.perform(j)
		}
		return
	}
	var jobs []*job
	life, committed, dies := e.life, w.chance(50), w.chance(30)
	w.tally.add("faults", "doubtful commit")
	w.say(errands[0].about, "%s gets no answer to a COMMIT (committed: %t)", e.name, committed)
	if committed {
		jobs = w.apply(e, s, errands)
	}
	if dies {
		w.crash(e)
	}
	w.wakeSoon()
	w.After(w.between(0, 6*time.Second), func() {
		switch {
		case e.life != life:
			w.resend(errands)
		case !committed:
			w.commit(e, s, errands)
		default:
			for _, j := range jobs {
				w.perform(j)
			}
		}
	})
}

// apply steps a batch and commits it. Each job that it returns holds a slot.
func (w *world) apply(e *executor, s *setup, errands []errand) (jobs []*job) {
	if w.broken != nil {
		return nil
	}
	commands, free := make([]rules.Input, len(errands)), e.slots-e.busy
	for i, errand := range errands {
		slot := ""
		if free > 0 && s.Tool(errand.tool) != nil {
			slot, free = errand.tool, free-1
		}
		commands[i] = rules.Input{Command: errand.command, Slot: slot}
	}
	_, err := w.store.Do(s.Catalog, w.Tick, w.Uint64, func(i int, out *rules.Outcome) {
		w.observe(s, out)
		if landed := errands[i].landed; landed != nil {
			landed(out)
		}
		if out.Job != nil {
			e.busy++
			jobs = append(jobs, w.newJob(e, s, out))
		}
	}, commands...)
	w.steps += len(errands)
	if err == nil && w.steps > maxSteps {
		err = errSpin
	}
	if err != nil {
		w.breakDown(err, errands)
	}
	w.wakeSoon()
	return jobs
}
