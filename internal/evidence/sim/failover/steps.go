package failover

import "slices"

// A Rule is a part of the protocol that the model can go without, to show that it is needed.
type Rule string

// The rules.
const (
	WaitForWitness    Rule = "nothing is acted on before the witness has it"
	NoticeIncarnation Rule = "a new incarnation is repaired before it commits"
	CheckFence        Rule = "a writer checks for a fence after its copy"
	FenceFirst        Rule = "a repair writes its fence before it reads"
	ReadersCopy       Rule = "whoever reads a commit that the witness may lack copies it"
	ReadBackToken     Rule = "a late commit counts only if the new database has its token"
	CopyAfresh        Rule = "a late commit is copied from the new database's present records"
	CheckpointInEpoch Rule = "a database that was superseded does not move its checkpoint"
	LaterEpochWins    Rule = "a copy of a later epoch overrules what only this database has"
)

// Rules lists the rules. The first six are needed for one fault, and the others for two.
func Rules() []Rule {
	return []Rule{WaitForWitness, NoticeIncarnation, CheckFence, FenceFirst, ReadersCopy, ReadBackToken, CopyAfresh, CheckpointInEpoch, LaterEpochWins}
}

// A step is something that may happen next. do reports whether it can, and is given an executor and a place for a database.
type step struct {
	name string
	// byExecutor and onDatabase say which of the two it uses.
	byExecutor, onDatabase bool
	do                     func(m Model, w *world, e *executor, db *database) bool
}

var steps = []step{
	{"admits the intent", true, true, commit(absent, ready)},
	{"begins its attempt", true, true, commit(ready, called)},
	{"cancels it", true, true, commit(ready, canceled)},
	{"reads it", true, true, Model.read},
	{"sends its copy", true, false, Model.sendCopy},
	{"checks for a fence", true, false, Model.checkFence},
	{"reads its commit back", true, true, Model.readBack},
	{"dies", true, false, Model.die},
	{"moves its checkpoint", false, true, Model.moveCheckpoint},
	{"begins a repair", false, true, Model.beginRepair},
	{"ends its repair", false, true, Model.endRepair},
	{"is backed up", false, true, Model.backUp},
	{"starts from the backup", false, true, Model.startBackup},
	{"restarts", false, true, Model.restart},
}

func commit(from, to stage) func(Model, *world, *executor, *database) bool {
	return func(m Model, w *world, e *executor, db *database) bool {
		if e.phase != idle || db.state != open || db.record.stage != from || int(w.commits) == m.Commits {
			return false
		}
		token := tokens(1) << w.commits
		w.commits++
		db.record.stage = to
		db.record.journal[to.version()-1] = token
		db.unwitnessed |= token
		*e = executor{phase: copying, epoch: db.epoch, record: db.record, saw: to, own: token}
		if m.Without == WaitForWitness {
			w.act(e)
		}
		return true
	}
}

// read also stands for the sweep.
func (m Model) read(w *world, e *executor, db *database) bool {
	if e.phase != idle || db.state != open {
		return false
	}
	*e = executor{phase: copying, epoch: db.epoch, record: db.record, saw: db.record.stage}
	if db.unwitnessed == 0 || m.Without == ReadersCopy {
		w.act(e)
	}
	return true
}

// act lets out what an executor holds: its call, or its answer.
func (w *world) act(e *executor) {
	if e.saw != absent {
		w.told[ready], w.told[e.saw] = true, true
	}
	if e.own != 0 && e.saw == called {
		w.calls++
	}
	*e = executor{}
}

// sendCopy leaves out the copies that change no repair: one that follows another epoch's fence, and one that is there already.
func (Model) sendCopy(w *world, e *executor, _ *database) bool {
	if e.phase != copying {
		return false
	}
	sent := message{epoch: e.epoch, record: e.record}
	if e.epoch == w.lastEpoch && !slices.Contains(w.witness[:w.messages], sent) {
		w.append(sent)
	}
	e.phase = checking
	return true
}

func (m Model) checkFence(w *world, e *executor, _ *database) bool {
	switch {
	case e.phase != checking:
		return false
	case e.epoch == w.lastEpoch || m.Without == CheckFence:
		for i := range w.databases {
			if db := &w.databases[i]; db.state == open && db.epoch == e.epoch {
				db.unwitnessed &^= e.record.writers()
			}
		}
		w.act(e)
	case e.own != 0:
		e.phase = readingBack
	default:
		*e = executor{}
	}
	return true
}

func (m Model) readBack(_ *world, e *executor, db *database) bool {
	if e.phase != readingBack || db.state != open || db.epoch == e.epoch {
		return false
	}
	if db.record.writers()&e.own == 0 && m.Without != ReadBackToken {
		*e = executor{}
		return true
	}
	db.unwitnessed |= e.own
	e.phase, e.epoch = copying, db.epoch
	if m.Without != CopyAfresh {
		e.record = db.record
	}
	return true
}

func (Model) die(_ *world, e *executor, _ *database) bool {
	*e = executor{}
	return true
}

func (m Model) moveCheckpoint(w *world, _ *executor, db *database) bool {
	if db.state != open || db.epoch != w.lastEpoch && m.Without != CheckpointInEpoch {
		return false
	}
	db.through = w.messages
	return true
}

func (m Model) beginRepair(w *world, _ *executor, db *database) bool {
	if db.state != restarted {
		return false
	}
	db.state, db.repairEnd = repairing, w.messages
	if m.Without != FenceFirst {
		w.writeFence(db)
	}
	return true
}

func (w *world) writeFence(db *database) {
	w.lastEpoch++
	w.append(message{epoch: w.lastEpoch, isFence: true})
	db.nextEpoch = w.lastEpoch
}

func (m Model) endRepair(w *world, _ *executor, db *database) bool {
	if db.state != repairing {
		return false
	}
	if m.Without == FenceFirst {
		w.writeFence(db)
	}
	wentOn, unseen := m.writeBack(w, db)
	if wentOn && unseen != 0 && m.Without != LaterEpochWins {
		*db = database{state: stopped}
		return true
	}
	*db = database{state: open, record: db.record, epoch: db.nextEpoch, through: db.repairEnd + 1, unwitnessed: db.unwitnessed}
	return true
}

// writeBack applies the copies past the checkpoint. wentOn says that a later epoch
// has made copies, and unseen are the database's commits that the witness never got.
func (m Model) writeBack(w *world, db *database) (wentOn bool, unseen tokens) {
	unseen = db.unwitnessed
	lastTaken := db.epoch
	for place, found := range w.witness[:db.repairEnd] {
		if found.isFence {
			continue
		}
		unseen &^= found.record.writers()
		if place < int(db.through) {
			continue
		}
		wentOn = wentOn || found.epoch != db.epoch
		overrules := found.epoch != lastTaken && m.Without != LaterEpochWins
		if overrules || found.record.stage.version() > db.record.stage.version() {
			db.record, lastTaken = found.record, found.epoch
		}
	}
	return wentOn, unseen
}

func (m Model) backUp(w *world, _ *executor, db *database) bool {
	if db.state != open || int(w.backups) == m.Backups || int(w.faults) == m.Faults {
		return false
	}
	w.backups++
	w.backup = *db
	return true
}

// startBackup leaves the old database running while there is a free place. That covers a restore too, since no executor has to use the old one.
func (m Model) startBackup(w *world, _ *executor, db *database) bool {
	if w.backup.state == down || db.state != down && w.databases[1].state == down {
		return false
	}
	*db = w.backup
	return m.restart(w, nil, db)
}

func (m Model) restart(w *world, _ *executor, db *database) bool {
	if db.state == down || db.state == stopped || int(w.faults) == m.Faults {
		return false
	}
	w.faults++
	if m.Without != NoticeIncarnation {
		db.state, db.repairEnd, db.nextEpoch = restarted, 0, 0
	}
	return true
}
