// Package failover is a model of the witness's protocol. It tries every order of steps in a small
// world: one intent of a keyless tool, two executors, two places for a database, a backup and the witness.
// Commits are lost when a backup is started, late when an executor dawdles, and forked when the old database runs on.
//
// It is a second statement of the protocol, and runs none of the ledger's code. Chaos tests that.
package failover

// maxMessages is room for two fences, and for two versions in each of three epochs.
const maxMessages = 8

// A stage is how far the intent has come.
type stage uint8

const (
	absent stage = iota
	ready
	called
	canceled
)

func (s stage) String() string { return [...]string{"absent", "ready", "called", "canceled"}[s] }

// version is that of the intent's record. A call and a cancellation both follow ready.
func (s stage) version() uint8 { return uint8(min(s, called)) }

// tokens is a set of commits, each with one bit.
type tokens uint8

// A record is the intent, with the token of the commit that wrote each of its versions.
type record struct {
	stage   stage
	journal [2]tokens
}

func (r record) writers() tokens { return r.journal[0] | r.journal[1] }

type databaseState uint8

const (
	down databaseState = iota
	// restarted is a new incarnation that no repair has begun on.
	restarted
	repairing
	open
	stopped
)

type database struct {
	state  databaseState
	record record
	epoch  uint8
	// through is the checkpoint: how many of the witness's messages the database is known to have.
	through     uint8
	unwitnessed tokens
	// repairEnd is how many messages the repair under way reads, and nextEpoch is the epoch that it begins.
	repairEnd, nextEpoch uint8
}

// A message is a copy of the record, or else a fence.
type message struct {
	epoch   uint8
	isFence bool
	record  record
}

type executorPhase uint8

const (
	idle executorPhase = iota
	// copying has a record that the witness may lack, and checking has sent its copy.
	copying
	checking
	// readingBack has heard that its commit came after a fence.
	readingBack
)

type executor struct {
	phase executorPhase
	epoch uint8
	// record is what it copies, and saw is what it acts on.
	record record
	saw    stage
	// own is the token of its commit, or 0 if it has only read.
	own tokens
}

// A world is one state of the model. Equal worlds have the same future.
type world struct {
	databases [2]database
	backup    database
	witness   [maxMessages]message
	messages  uint8
	executors [2]executor

	commits, backups, faults uint8
	// lastEpoch is that of the last fence.
	lastEpoch uint8

	// calls and told are what the provider and the agent remember.
	calls uint8
	told  [canceled + 1]bool
}

func newWorld() world {
	return world{databases: [2]database{{state: open}}}
}

func (w *world) append(m message) {
	w.witness[w.messages] = m
	w.messages++
}

// broken names the promise that a world breaks, or gives "".
func (w *world) broken() string {
	switch {
	case w.calls > 1:
		return "the tool was called twice"
	case w.told[canceled] && (w.calls > 0 || w.told[called]):
		return "a canceled intent was called"
	}
	for _, db := range w.databases {
		if db.state == stopped && w.faults < 2 {
			return "one loss stopped calls for an admin"
		}
		if db.state == open && db.epoch == w.lastEpoch && w.isForgottenBy(db) {
			return "the database in charge has forgotten what somebody was told"
		}
	}
	return ""
}

func (w *world) isForgottenBy(db database) bool {
	has := db.record.stage
	return w.told[ready] && has == absent || w.told[called] && has != called || w.told[canceled] && has != canceled
}
